#pragma once

// What all code on rows shares: Arrow's errors as ours, and record batches as Records.

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <array>
#include <memory>

#include "core/step.h"

namespace headrace {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;
using ArrayPtr = std::shared_ptr<arrow::Array>;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// For HR_TRY and HR_ASSIGN.
inline Status FromArrow(const arrow::Status& status) {
  return status.ok() ? Status() : Failed("{}", status.message());
}

template <typename T>
Result<T> FromArrow(arrow::Result<T> result) {
  if (!result.ok()) return FromArrow(result.status());
  return std::move(result).ValueUnsafe();
}

Records ToRecords(BatchPtr batch);

/// A step's output in which each row comes from the input row of the same number.
void PassAll(Records records, StepOutput& output);

/// No rows. Arrow's own MakeEmpty fails on JSON inside a struct or a list.
Result<BatchPtr> EmptyBatch(const SchemaPtr& schema);

/// Those rows, in any Shape.
Result<Records> Subset(const Records& records, const std::vector<uint32_t>& rows);

/// The index of the field of this name, or else of that name in another letter case, or -1.
int FindName(const arrow::FieldVector& fields, const std::string& name);

/// Adds a column, or replaces the one that FindName finds, which keeps its name.
void PutColumn(const std::string& name, const ArrayPtr& column, arrow::FieldVector& fields,
               arrow::ArrayVector& columns);

inline int64_t TicksPerSecond(arrow::TimeUnit::type unit) {
  return std::array<int64_t, 4>{1, 1'000, 1'000'000, 1'000'000'000}[unit];
}

}  // namespace headrace
