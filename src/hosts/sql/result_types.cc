#include "hosts/sql/result_types.h"

#include <arrow/c/abi.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/text.h"
#include "hosts/sql/quoting.h"

namespace headrace::sql {
namespace {

struct PlainType {
  duckdb_type id;
  std::string_view name;
};

constexpr auto kPlainTypes = std::to_array<PlainType>({
    {DUCKDB_TYPE_BOOLEAN, "BOOLEAN"},
    {DUCKDB_TYPE_TINYINT, "TINYINT"},
    {DUCKDB_TYPE_SMALLINT, "SMALLINT"},
    {DUCKDB_TYPE_INTEGER, "INTEGER"},
    {DUCKDB_TYPE_BIGINT, "BIGINT"},
    {DUCKDB_TYPE_UTINYINT, "UTINYINT"},
    {DUCKDB_TYPE_USMALLINT, "USMALLINT"},
    {DUCKDB_TYPE_UINTEGER, "UINTEGER"},
    {DUCKDB_TYPE_UBIGINT, "UBIGINT"},
    {DUCKDB_TYPE_FLOAT, "FLOAT"},
    {DUCKDB_TYPE_DOUBLE, "DOUBLE"},
    {DUCKDB_TYPE_DATE, "DATE"},
    {DUCKDB_TYPE_TIME, "TIME"},
    {DUCKDB_TYPE_TIME_NS, "TIME_NS"},
    {DUCKDB_TYPE_TIMESTAMP, "TIMESTAMP"},
    {DUCKDB_TYPE_TIMESTAMP_S, "TIMESTAMP_S"},
    {DUCKDB_TYPE_TIMESTAMP_MS, "TIMESTAMP_MS"},
    {DUCKDB_TYPE_TIMESTAMP_NS, "TIMESTAMP_NS"},
    {DUCKDB_TYPE_TIMESTAMP_TZ, "TIMESTAMPTZ"},
    {DUCKDB_TYPE_VARCHAR, "VARCHAR"},
    {DUCKDB_TYPE_BLOB, "BLOB"},
    {DUCKDB_TYPE_SQLNULL, "\"NULL\""},
});

bool IsJson(duckdb_logical_type type) {
  return TakeText(duckdb_logical_type_get_alias(type)) == "JSON";
}

/// Sets `differs` if the result is not `type` itself.
std::string StorableName(duckdb_logical_type type, bool& differs) {
  const auto name_of = [&](duckdb_logical_type part) {
    return StorableName(LogicalType(part), differs);
  };
  if (IsJson(type)) return "JSON";
  const duckdb_type id = duckdb_get_type_id(type);
  if (const auto* plain = std::ranges::find(kPlainTypes, id, &PlainType::id);
      plain != kPlainTypes.end())
    return std::string(plain->name);
  if (id == DUCKDB_TYPE_DECIMAL)
    return fmt::format("DECIMAL({},{})", duckdb_decimal_width(type), duckdb_decimal_scale(type));
  if (id == DUCKDB_TYPE_LIST) return name_of(duckdb_list_type_child_type(type)) + "[]";
  if (id == DUCKDB_TYPE_MAP) {
    return fmt::format("MAP({}, {})", name_of(duckdb_map_type_key_type(type)),
                       name_of(duckdb_map_type_value_type(type)));
  }
  if (id == DUCKDB_TYPE_STRUCT) {
    std::vector<std::string> fields;
    for (idx_t i = 0; i < duckdb_struct_type_child_count(type); ++i) {
      std::string name = TakeText(duckdb_struct_type_child_name(type, i));
      if (name.empty()) {
        name = fmt::format("v{}", i + 1);
        differs = true;
      }
      fields.push_back(QuoteName(name) + " " + name_of(duckdb_struct_type_child_type(type, i)));
    }
    return "STRUCT(" + Join(fields, ", ") + ")";
  }

  differs = true;
  if (id == DUCKDB_TYPE_ARRAY) return name_of(duckdb_array_type_child_type(type)) + "[]";
  if (id == DUCKDB_TYPE_HUGEINT || id == DUCKDB_TYPE_UHUGEINT) return "DECIMAL(38,0)";
  return "VARCHAR";
}

void FindIntegers(Json& node, std::vector<Json*>& found) {
  if (node["format"] == "i") found.push_back(&node);
  for (Json& child : node["children"]) FindIntegers(child, found);
}

}  // namespace

bool HasNullType(const Json& schema) {
  return schema.at("format") == "n" || std::ranges::any_of(schema.at("children"), HasNullType);
}

void MarkNulls(std::string_view type, Json& schema) {
  std::vector<bool> is_null;
  bool is_quoted = false;
  for (size_t i = 0, start = 0; i < type.size(); ++i) {
    is_quoted = is_quoted != (type[i] == '"');
    if (is_quoted || std::string_view(" (),[").find(type[i]) == std::string_view::npos) continue;
    const std::string_view word = type.substr(start, i - start);
    start = i + 1;
    // A space follows a field's name.
    if (type[i] != ' ' && (word == "INTEGER" || word == "\"NULL\""))
      is_null.push_back(word != "INTEGER");
  }
  std::vector<Json*> integers;
  FindIntegers(schema, integers);
  for (size_t i = 0; i < integers.size() && integers.size() == is_null.size(); ++i) {
    // A map's key cannot be null.
    if (is_null[i] && ((*integers[i])["flags"].get<int>() & ARROW_FLAG_NULLABLE) != 0)
      (*integers[i])["format"] = "n";
  }
}

std::string StorableCast(duckdb_logical_type type) {
  bool differs = false;
  const std::string name = StorableName(type, differs);
  return differs ? name : "";
}

void MarkJson(duckdb_logical_type type, Json& field) {
  Json& children = field["children"];
  const duckdb_type id = duckdb_get_type_id(type);
  if (IsJson(type)) {
    field["metadata"] = {{"ARROW:extension:name", "arrow.json"}, {"ARROW:extension:metadata", ""}};
  } else if (id == DUCKDB_TYPE_LIST || id == DUCKDB_TYPE_MAP) {
    MarkJson(LogicalType(duckdb_list_type_child_type(type)), children[0]);
  } else if (id == DUCKDB_TYPE_STRUCT) {
    for (idx_t i = 0; i < children.size(); ++i)
      MarkJson(LogicalType(duckdb_struct_type_child_type(type, i)), children[i]);
  }
}

}  // namespace headrace::sql
