#pragma once

#include "core/json.h"
#include "rows/arrow_rows.h"

namespace headrace {

/// The columns of an Avro record schema.
Result<SchemaPtr> ColumnsOfAvroSchema(const Json& schema);

}  // namespace headrace
