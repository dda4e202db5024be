#include "rows/arrow_rows.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <mutex>
#include <numeric>
#include <ranges>

#include "core/rows_module.h"
#include "core/text.h"
#include "rows/columns/columns.h"
#include "rows/formats/row_reader.h"

namespace headrace {
namespace {

class ArrowRows final : public Rows {
 public:
  explicit ArrowRows(BatchPtr batch) : batch_(std::move(batch)) {}

  const BatchPtr& batch() const override { return batch_; }
  size_t size() const override { return batch_->num_rows(); }
  size_t bytes() const override { return SizeOf(*batch_); }

  std::string Text(size_t row) const override {
    std::string text;
    AppendRowJson(*batch_, static_cast<int64_t>(row), text);
    return text;
  }

  const std::string& layout() const override {
    std::call_once(is_described_,
                   [&] { layout_ = TypeName(arrow::StructType(batch_->schema()->fields())); });
    return layout_;
  }

 private:
  BatchPtr batch_;
  mutable std::once_flag is_described_;
  mutable std::string layout_;
};

}  // namespace

Records ToRecords(BatchPtr batch) {
  return {.rows = std::make_shared<ArrowRows>(std::move(batch))};
}

void PassAll(Records records, StepOutput& output) {
  output.done = records.size();
  output.parents.resize(output.done);
  std::iota(output.parents.begin(), output.parents.end(), 0);
  output.records = std::move(records);
}

Result<BatchPtr> EmptyBatch(const SchemaPtr& schema) {
  arrow::ArrayVector columns;
  for (const auto& field : schema->fields()) {
    HR_ASSIGN(columns.emplace_back(), FromArrow(arrow::MakeArrayOfNull(field->type(), 0)));
  }
  return arrow::RecordBatch::Make(schema, 0, std::move(columns));
}

Result<Records> Subset(const Records& records, const std::vector<uint32_t>& rows) {
  if (!records.rows) return Pick(records, rows);
  if (std::ranges::equal(rows, std::views::iota(size_t{0}, records.size()))) return records;
  const arrow::UInt32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows));
  HR_ASSIGN(const arrow::Datum taken,
            FromArrow(arrow::compute::Take(records.rows->batch(), indices)));
  return ToRecords(taken.record_batch());
}

int FindName(const arrow::FieldVector& fields, const std::string& name) {
  auto found = std::ranges::find(fields, name, &arrow::Field::name);
  const auto is_alike = [&](const auto& field) {
    return field->name().size() == name.size() && Lowercase(field->name()) == Lowercase(name);
  };
  if (found == fields.end()) found = std::ranges::find_if(fields, is_alike);
  return found == fields.end() ? -1 : static_cast<int>(found - fields.begin());
}

void PutColumn(const std::string& name, const ArrayPtr& column, arrow::FieldVector& fields,
               arrow::ArrayVector& columns) {
  const int known = FindName(fields, name);
  if (known < 0) {
    fields.push_back(arrow::field(name, column->type()));
    columns.push_back(column);
  } else {
    fields[known] = arrow::field(fields[known]->name(), column->type());
    columns[known] = column;
  }
}

Result<std::shared_ptr<const Rows>> ReviveRows(const Messages& texts, const std::string& layout) {
  HR_ASSIGN(const TypePtr type, ParseType(layout));
  const std::unique_ptr<Step> step = NewToRowsStep({.declared = arrow::schema(type->fields())});
  HR_ASSIGN(const auto worker, step->NewWorker());
  StepOutput output;
  HR_TRY(worker->Process({.messages = texts}, output, [] { return Status(); }));
  if (output.failures.empty()) return output.records.rows;
  return Failed("cannot read a stored row: {}", output.failures.front().error.message);
}

}  // namespace headrace
