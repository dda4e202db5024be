#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/earlier_steps.h"
#include "core/json.h"
#include "core/registry.h"

namespace headrace {

class Code;
class ParcelWriter;
class RowFormats;
struct Section;
struct TableRequest;

/// How text is to become rows.
struct RowsWanted {
  Shape from = Shape::kMessages;
  /// The user's declaration of the columns, if there is one.
  const Setting* schema = nullptr;
  /// Whether that is a step's promise, rather than the description of a source.
  bool is_of_step = false;
  /// Types that these knew are kept where the values still fit.
  EarlierSteps earlier{};
};

/// Everything that needs Arrow. Loading its libraries takes longer than a small run of JavaScript
/// does, so it is a module that only pipelines with rows load.
class RowsModule {
 public:
  /// Thread-safe. The module stays loaded.
  static Result<const RowsModule*> Load();

  virtual ~RowsModule() = default;

  virtual const std::vector<Component<Step>>& steps() const = 0;
  virtual const std::vector<Component<Source>>& sources() const = 0;
  virtual const std::vector<Component<Sink>>& sinks() const = 0;
  virtual const RowFormats& formats() const = 0;

  /// kMessages or kCsv to kRows.
  virtual Result<std::unique_ptr<Step>> NewToRows(const RowsWanted& wanted) const = 0;
  /// kRows or kMixed to kMessages: each row as a JSON object.
  virtual std::unique_ptr<Step> NewToMessages() const = 0;
  /// Brings the rows that the step `owner` makes to one schema.
  virtual std::unique_ptr<Step> NewSteadySchema(const std::string& owner) const = 0;
  /// The step for code that takes rows.
  virtual Result<std::unique_ptr<Step>> NewCodeOnRows(const std::shared_ptr<Code>& code,
                                                      const Options& options) const = 0;
  /// Checks, casts and orders the output of the step `owner` by its `columns` option.
  virtual Result<std::unique_ptr<Step>> NewDeclaredColumns(const Setting& columns,
                                                           const std::string& owner) const = 0;
  /// Passes rows on unchanged, and stops the run if the step `owner` has lost one of `columns`.
  virtual std::unique_ptr<Step> NewRequiredColumns(std::vector<std::string> columns,
                                                   const std::string& owner) const = 0;
  /// Keeps the records for which a sink's `when` holds, in their own Shape and unchanged.
  virtual Result<std::unique_ptr<Step>> NewCondition(const Setting& when, Shape shape) const = 0;

  /// Rows from their JSON and the Rows::layout that they share.
  virtual Result<std::shared_ptr<const Rows>> ReviveRows(const Messages& texts,
                                                         const std::string& layout) const = 0;
  virtual Status PackRows(const Rows& rows, ParcelWriter& parcel) const = 0;
  /// The rows of a frame, checked, and with the columns of `input` that `schema` says were kept.
  virtual Result<std::shared_ptr<const Rows>> UnpackRows(const Json& schema, const File& parcel,
                                                         const Section& frame,
                                                         const Rows* input) const = 0;
  virtual Result<Records> PickRows(const Records& records,
                                   const std::vector<uint32_t>& rows) const = 0;
  /// The schema of `rows` as a schema file of ours.
  virtual std::string DescribeSchema(const Rows& rows) const = 0;

  virtual Status RunTableCommand(const TableRequest& request) const = 0;
};

/// Those of the records, in any Shape.
Result<Records> Pick(const Records& records, const std::vector<uint32_t>& rows);

/// Records from their stored form. All have the same layout.
Result<Records> Revive(std::span<const StoredRecord> stored);

}  // namespace headrace
