#pragma once

// Delta's schemas, which are Spark's types as JSON, to Arrow's and back.

#include "tables/table_log.h"

namespace headrace::tables::delta {

/// Throws if `schema` is malformed.
Result<SchemaPtr> ReadSchema(const Json& schema);
/// A field that is also in `earlier`, which may be null, keeps its comment and other properties.
Result<Json> WriteSchema(const arrow::Schema& schema, const Json& earlier);

/// The fields at every depth.
std::vector<const Json*> AllFields(const Json& type);
bool HasZonelessTimestamp(const arrow::FieldVector& fields);

}  // namespace headrace::tables::delta
