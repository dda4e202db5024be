#pragma once

#include <string>

#include "rows/arrow_rows.h"

namespace headrace {

/// Each character that Avro forbids becomes `_`, which also goes before a leading digit.
std::string AvroName(std::string_view name);

/// The nearest types that Avro has, none of which changes a value.
SchemaPtr AvroStorable(const arrow::Schema& schema);

/// The text of an Avro schema for rows of an AvroStorable one. Every value in it can be null.
Result<std::string> AvroSchemaOf(const arrow::Schema& schema);

/// Appends a row as a datum of that schema.
void AppendAvroDatum(const arrow::ArrayVector& columns, int64_t row, std::string& out);

}  // namespace headrace
