#include <arrow/api.h>

#include "core/text.h"
#include "rows/columns/seen.h"
#include "rows/columns/to_rows.h"

namespace headrace {
namespace {

bool IsKept(const arrow::Array& values, const Column& column) {
  return values.type()->Equals(column.type()) && values.type()->Equals(column.finished_type());
}

/// Casts go through text, so that one set of rules says what fits a type.
class DeclaredColumnsWorker final : public StepWorker {
 public:
  DeclaredColumnsWorker(const SchemaPtr& declared, const std::string& owner, const Place& place)
      : owner_(owner), place_(place), root_(arrow::Field("", arrow::struct_(declared->fields()))) {}

  Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) override {
    const arrow::RecordBatch& batch = *input.rows->batch();
    HR_ASSIGN(const arrow::ArrayVector given, InDeclaredOrder(batch));
    std::map<uint32_t, Error> failures;
    for (size_t i = 0; i < given.size(); ++i) Cast(*given[i], root_.children()[i], failures);
    arrow::ArrayVector columns = FinishBatch(root_, batch.num_rows(), schema_)->columns();
    for (size_t i = 0; i < given.size(); ++i) {
      if (IsKept(*given[i], root_.children()[i])) columns[i] = given[i];
    }
    for (uint32_t row = 0; row < batch.num_rows(); ++row) {
      if (!failures.contains(row)) output.parents.push_back(row);
    }
    for (auto& [row, error] : failures) output.failures.push_back({row, std::move(error)});
    output.done = batch.num_rows();
    HR_ASSIGN(output.records,
              Subset(ToRecords(arrow::RecordBatch::Make(schema_, batch.num_rows(), columns)),
                     output.parents));
    return {};
  }

 private:
  Result<arrow::ArrayVector> InDeclaredOrder(const arrow::RecordBatch& batch) {
    arrow::ArrayVector columns(root_.children().size());
    std::vector<std::string> extra;
    for (int i = 0; i < batch.num_columns(); ++i) {
      const int place = root_.Find(batch.column_name(i), /*in_any_case=*/true);
      if (place < 0 || columns[place]) {
        extra.push_back('`' + batch.column_name(i) + '`');
      } else {
        columns[place] = batch.column(i);
      }
    }
    std::vector<std::string> missing;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i]) missing.push_back('`' + root_.children()[i].name() + '`');
    }
    if (missing.empty() && extra.empty()) return columns;
    std::vector<std::string> faults;
    if (!missing.empty()) faults.push_back("missing " + Join(missing, ", "));
    if (!extra.empty()) faults.push_back("extra " + Join(extra, ", "));
    return BadUsage("the columns of {} are not the declared ones: {}", owner_, Join(faults, "; "))
        .At(place_);
  }

  void Cast(const arrow::Array& values, Column& column, std::map<uint32_t, Error>& failures) {
    const bool is_kept = IsKept(values, column);
    if (is_kept && (!column.is_required() || values.null_count() == 0)) return;
    for (uint32_t row = 0; row < values.length(); ++row) {
      if (values.IsNull(row)) {
        if (column.is_required()) failures.emplace(row, NullInRequired(column.name()));
      } else if (!is_kept) {
        column.MoveTo(row);
        if (Append(values, row, column)) continue;
        // A list that was cut short needs a row, for that to be taken back.
        column.MoveTo(row + 1);
        column.MoveTo(row);
        failures.emplace(row,
                         Mismatch(column.name(), *column.type(), TypeName(*values.type()), text_));
      }
    }
  }

  bool Append(const arrow::Array& values, uint32_t row, Column& column) {
    using arrow::Type;
    text_.clear();
    if (values.type_id() == Type::STRING && column.id() != Type::EXTENSION) {
      text_ = Trim(static_cast<const arrow::StringArray&>(values).GetView(row));
    } else {
      AppendJson(values, row, text_);
    }
    const bool is_nested =
        column.id() == Type::EXTENSION || column.id() == Type::STRUCT || !column.children().empty();
    if (is_nested || text_.starts_with('"')) return AppendJsonText(text_, column).ok();
    if (column.id() != Type::STRING) return column.AppendParsed(text_, /*may_round=*/true);
    column.AppendBytes(text_);
    return true;
  }

  const std::string& owner_;
  const Place& place_;
  Column root_;
  SchemaPtr schema_;
  std::string text_;
};

class DeclaredColumnsStep final : public Step {
 public:
  DeclaredColumnsStep(SchemaPtr declared, std::string owner, Place place)
      : declared_(std::move(declared)), owner_(std::move(owner)), place_(std::move(place)) {}

  const std::string& name() const override { return name_; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return Shape::kRows; }
  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<DeclaredColumnsWorker>(declared_, owner_, place_);
  }

 private:
  SchemaPtr declared_;
  std::string owner_;
  Place place_;
  std::string name_ = "columns of " + owner_;
  std::string version_;
};

}  // namespace

std::unique_ptr<Step> NewDeclaredColumnsStep(SchemaPtr declared, std::string owner, Place place) {
  return std::make_unique<DeclaredColumnsStep>(std::move(declared), std::move(owner),
                                               std::move(place));
}

}  // namespace headrace
