#include <arrow/record_batch.h>
#include <malloc.h>

#include "core/rows_module.h"
#include "rows/builtins/builtins.h"
#include "rows/code/code.h"
#include "rows/columns/columns.h"
#include "rows/formats/formats.h"
#include "rows/sql/sql.h"
#include "tables/commands/commands.h"
#include "tables/table.h"

namespace headrace {
namespace {

class Module final : public RowsModule {
 public:
  const std::vector<Component<Step>>& steps() const override {
    static const std::vector<Component<Step>> kSteps{
        SqlComponent(),        FilterComponent(),       SelectComponent(),    DeriveComponent(),
        FlattenComponent(),    ExplodeComponent(),      ParseJsonComponent(), MaskComponent(),
        DeriveDateComponent(), AddTimestampComponent(), CdcComponent(),       EmbedComponent(),
        ValidateComponent()};
    return kSteps;
  }

  const std::vector<Component<Source>>& sources() const override {
    static const std::vector<Component<Source>> kSources = tables::TableSourceComponents();
    return kSources;
  }

  const std::vector<Component<Sink>>& sinks() const override {
    static const std::vector<Component<Sink>> kSinks = tables::TableSinkComponents();
    return kSinks;
  }

  const RowFormats& formats() const override { return TheRowFormats(); }

  Result<std::unique_ptr<Step>> NewToRows(const RowsWanted& wanted) const override {
    ToRowsOptions options{.from = wanted.from, .earlier = wanted.earlier};
    if (wanted.schema != nullptr) {
      options.needs_every_column = wanted.is_of_step;
      HR_ASSIGN(options.declared, LoadSchema(*wanted.schema));
    }
    return NewToRowsStep(std::move(options));
  }

  std::unique_ptr<Step> NewToMessages() const override { return NewToMessagesStep(); }

  std::unique_ptr<Step> NewSteadySchema(const std::string& owner) const override {
    return NewSteadySchemaStep(owner);
  }

  Result<std::unique_ptr<Step>> NewCodeOnRows(const std::shared_ptr<Code>& code,
                                              const Options& options) const override {
    return NewCodeOnRowsStep(code, options);
  }

  Result<std::unique_ptr<Step>> NewDeclaredColumns(const Setting& columns,
                                                   const std::string& owner) const override {
    HR_ASSIGN(SchemaPtr declared, LoadSchema(columns));
    return NewDeclaredColumnsStep(std::move(declared), owner, columns.place);
  }

  std::unique_ptr<Step> NewRequiredColumns(std::vector<std::string> columns,
                                           const std::string& owner) const override {
    return NewRequiredColumnsStep(std::move(columns), owner);
  }

  Result<std::unique_ptr<Step>> NewCondition(const Setting& when, Shape shape) const override {
    return NewConditionStep(when, shape);
  }

  Result<std::shared_ptr<const Rows>> ReviveRows(const Messages& texts,
                                                 const std::string& layout) const override {
    return headrace::ReviveRows(texts, layout);
  }

  Status PackRows(const Rows& rows, ParcelWriter& parcel) const override {
    return PackBatch(*rows.batch(), parcel);
  }

  Result<std::shared_ptr<const Rows>> UnpackRows(const Json& schema, const File& parcel,
                                                 const Section& frame,
                                                 const Rows* input) const override {
    HR_ASSIGN(BatchPtr batch, UnpackBatch(schema, parcel, frame,
                                          input == nullptr ? nullptr : input->batch().get()));
    return ToRecords(std::move(batch)).rows;
  }

  Result<Records> PickRows(const Records& records,
                           const std::vector<uint32_t>& rows) const override {
    return Subset(records, rows);
  }

  std::string DescribeSchema(const Rows& rows) const override {
    return FormatSchema(*rows.batch()->schema());
  }

  Status RunTableCommand(const TableRequest& request) const override {
    return tables::RunCommand(request);
  }
};

}  // namespace
}  // namespace headrace

extern "C" const headrace::RowsModule* HeadraceRowsModule() {
  // Batches come and go by the megabyte, and the kernel would otherwise clear each one's pages.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  static const headrace::Module kModule;
  return &kModule;
}
