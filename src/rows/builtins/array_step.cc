#include "rows/builtins/array_step.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>

#include "core/text.h"
#include "rows/builtins/nested.h"

namespace headrace {
namespace {

void AppendSetting(const Setting& setting, std::string& out) {
  out += fmt::format("{}={}(", setting.key, setting.text);
  for (const Setting& child : setting.children) AppendSetting(child, out);
  out += ')';
}

/// Keeps the first failure of each row, and takes those rows out.
Result<StructPtr> RemoveFailed(const StructPtr& rows, StepOutput& output) {
  std::vector<Failure>& failures = output.failures;
  std::ranges::stable_sort(failures, {}, &Failure::row);
  failures.erase(std::ranges::unique(failures, {}, &Failure::row).begin(), failures.end());
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < output.parents.size(); ++row) {
    const uint32_t parent = output.parents[row];
    if (std::ranges::binary_search(failures, parent, {}, &Failure::row)) continue;
    output.parents[kept.size()] = parent;
    kept.push_back(row);
  }
  output.parents.resize(kept.size());
  HR_ASSIGN(const ArrayPtr rest, TakeRows(*rows, kept));
  return AsStruct(rest);
}

}  // namespace

BuiltinStep::BuiltinStep(std::string name, OptionTable table, Options options)
    : name_(std::move(name)), options_(std::move(options)) {
  std::string settings = name_;
  for (const Option& option : table) {
    if (option.type != OptionType::kSecret) AppendSetting(options_.Nested(option.name), settings);
  }
  version_ = Fingerprint(settings);
}

Status ArrayWorker::Process(const Records& input, StepOutput& output, const Pulse& pulse) {
  if (!input.rows) return {};
  const arrow::RecordBatch& batch = *input.rows->batch();
  if (!input_schema_ || !input_schema_->Equals(*batch.schema())) {
    input_schema_ = nullptr;
    input_type_ = arrow::struct_(batch.schema()->fields());
    HR_TRY(Bind(*input_type_));
    input_schema_ = batch.schema();
  }
  output.parents.resize(batch.num_rows());
  std::iota(output.parents.begin(), output.parents.end(), 0);
  const auto rows =
      std::make_shared<arrow::StructArray>(input_type_, batch.num_rows(), batch.columns());
  HR_ASSIGN(StructPtr result, Apply(rows, output, pulse));
  output.done = batch.num_rows();
  if (!result) {
    output.parents.clear();
    output.failures.clear();
    return {};
  }
  if (!output.failures.empty()) {
    HR_ASSIGN(result, RemoveFailed(result, output));
  }
  // One pointer for as long as the schema lasts makes later steps' checks free.
  SchemaPtr schema = arrow::schema(result->type()->fields());
  if (!output_schema_ || !output_schema_->Equals(*schema)) output_schema_ = std::move(schema);
  output.records =
      ToRecords(arrow::RecordBatch::Make(output_schema_, result->length(), result->fields()));
  return {};
}

}  // namespace headrace
