#pragma once

// What the steps of this folder share.

#include <arrow/type_fwd.h>

#include <memory>
#include <string>

#include "core/registry.h"
#include "rows/arrow_rows.h"

namespace headrace {

/// A batch as one array, so that a column and a nested field are handled alike.
using StructPtr = std::shared_ptr<arrow::StructArray>;

/// A step with no code of the user's: its version follows its options, secrets apart.
class BuiltinStep : public Step {
 public:
  BuiltinStep(std::string name, OptionTable table, Options options);

  const std::string& name() const override { return name_; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return Shape::kRows; }

 protected:
  const Options& options() const { return options_; }

 private:
  std::string name_;
  std::string version_;
  Options options_;
};

/// A BuiltinStep whose workers need only the options.
template <typename Worker>
class PlainStep final : public BuiltinStep {
 public:
  using BuiltinStep::BuiltinStep;

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<Worker>(options());
  }
};

/// Binds to a schema, then transforms batches that have it.
class ArrayWorker : public StepWorker {
 public:
  Status Process(const Records& input, StepOutput& output, const Pulse& pulse) final;

 private:
  virtual Status Bind(const arrow::DataType& row) = 0;
  /// Returns a row for each of `output.parents`, which start as one for each input, or null for no
  /// output at all. Rows that it adds to `output.failures`, in any order, are removed afterwards.
  virtual Result<StructPtr> Apply(const StructPtr& rows, StepOutput& output,
                                  const Pulse& pulse) = 0;

  SchemaPtr input_schema_;
  TypePtr input_type_;
  SchemaPtr output_schema_;
};

}  // namespace headrace
