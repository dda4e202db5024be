#pragma once

// Partition transforms, by their names in a spec: `day`, `bucket[16]`.

#include "tables/table_log.h"

namespace headrace::tables::iceberg {

inline constexpr std::string_view kIdentity = "identity";

/// Null if we cannot compute the transform, or if its results cannot be Values.
TypePtr TransformedType(std::string_view transform, const TypePtr& source);
/// For any but the identity.
Result<ArrayPtr> ApplyTransform(std::string_view transform, const arrow::Array& column);

}  // namespace headrace::tables::iceberg
