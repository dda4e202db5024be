#pragma once

// Iceberg's schemas as Arrow's, and back. Malformed JSON throws, here and throughout this folder,
// as far as the TableLog's methods.

#include "tables/table_log.h"

namespace headrace::tables::iceberg {

/// 0 if it has none.
int FieldId(const arrow::Field& field);
int HighestFieldId(const arrow::FieldVector& fields);

/// Null if we lack the type.
TypePtr ScalarNamed(const std::string& name);

/// `name_mapping` is the table's property, or null. Fails on a type that we lack.
Result<SchemaPtr> ParseSchema(const Json& schema, const Json& name_mapping);
/// Without a `schema-id`. What Arrow does not hold, such as a field's `doc`, comes from `earlier`.
Result<Json> PrintSchema(const arrow::Schema& schema, const Json& earlier);

/// The field of that id, among the columns or inside their structs, or null.
const Json* FindField(const Json& schema, int id);

/// Numbers the fields that have no id, from after `last_id`. A scalar column that `present` has too
/// keeps its id, so that an overwrite leaves the partition spec valid.
SchemaPtr AssignFieldIds(const arrow::Schema& schema, const SchemaPtr& present, int last_id);

bool IsPromotion(const arrow::DataType& from, const arrow::DataType& to);

}  // namespace headrace::tables::iceberg
