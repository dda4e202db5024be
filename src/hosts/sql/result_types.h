#pragma once

#include <string>

#include "core/json.h"
#include "hosts/sql/handles.h"

namespace headrace::sql {

/// The SQL type to cast a result to so that every format can store it. Empty if it needs no cast.
std::string StorableCast(duckdb_logical_type type);

/// Makes `field`, the Arrow form of `type`, say which of its texts are JSON.
void MarkJson(duckdb_logical_type type, Json& field);

bool HasNullType(const Json& schema);
/// Gives the null type back to the integers in `schema` that have it in `type`, which is DuckDB's
/// text for the same struct.
void MarkNulls(std::string_view type, Json& schema);

}  // namespace headrace::sql
