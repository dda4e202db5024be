#include "core/rows_module.h"
#include "rows/builtins/builtins.h"
#include "rows/columns/columns.h"
#include "rows/formats/formats.h"
#include "rows/sql/sql.h"

#include <arrow/record_batch.h>

namespace headrace {
namespace {

class Module final : public RowsModule {
 public:
  const std::vector<Component<Step>>& steps() const override {
    static const std::vector<Component<Step>> kSteps = [] {
      std::vector<Component<Step>> all = SqlStepComponents();
      for (const Component<Step>& step : ArrayStepComponents()) all.push_back(step);
      return all;
    }();
    return kSteps;
  }

  const RowFormats& formats() const override { return TheRowFormats(); }

  Result<std::unique_ptr<Step>> NewToRows(Shape from, const Setting* schema) const override {
    ToRowsOptions options{.from = from};
    if (schema != nullptr) {
      HR_ASSIGN(options.declared, LoadSchema(*schema));
    }
    return NewToRowsStep(std::move(options));
  }

  std::unique_ptr<Step> NewToMessages() const override { return NewToMessagesStep(); }

  Result<std::unique_ptr<Step>> NewDeclaredColumns(const Setting& columns, const std::string& owner) const override {
    return NewDeclaredColumnsStep(columns, owner);
  }

  std::unique_ptr<Step> NewRequiredColumns(std::vector<std::string> columns, const std::string& owner) const override {
    return NewRequiredColumnsStep(std::move(columns), owner);
  }

  Result<std::unique_ptr<Step>> NewCondition(const Setting& when, Shape shape) const override {
    return NewConditionStep(when, shape);
  }

  Result<std::shared_ptr<const Rows>> ReviveRows(const Messages& texts, const std::string& layout) const override {
    return headrace::ReviveRows(texts, layout);
  }

  std::string DescribeSchema(const Rows& rows) const override { return FormatSchema(*rows.batch()->schema()); }
};

}  // namespace
}  // namespace headrace

extern "C" const headrace::RowsModule* HeadraceRowsModule() {
  static const headrace::Module kModule;
  return &kModule;
}
