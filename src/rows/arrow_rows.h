#pragma once

// What all code on rows shares: Arrow's errors as ours, and record batches as Records.

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <memory>

#include "core/records.h"

namespace headrace {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;
using ArrayPtr = std::shared_ptr<arrow::Array>;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// For HR_TRY and HR_ASSIGN.
inline Status FromArrow(const arrow::Status& status) { return status.ok() ? Status() : Failed("{}", status.message()); }

template <typename T>
Result<T> FromArrow(arrow::Result<T> result) {
  if (!result.ok()) return FromArrow(result.status());
  return std::move(result).ValueUnsafe();
}

Records ToRecords(BatchPtr batch);

}  // namespace headrace
