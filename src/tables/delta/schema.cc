#include "tables/delta/schema.h"

#include <arrow/api.h>

#include <algorithm>

#include "core/text.h"
#include "rows/columns/columns.h"

namespace headrace::tables::delta {
namespace {

using arrow::Type;

const std::map<std::string, TypePtr>& Scalars() {
  static const std::map<std::string, TypePtr> scalars = {
      {"boolean", arrow::boolean()},
      {"byte", arrow::int8()},
      {"short", arrow::int16()},
      {"integer", arrow::int32()},
      {"long", arrow::int64()},
      {"float", arrow::float32()},
      {"double", arrow::float64()},
      {"string", arrow::utf8()},
      {"binary", arrow::binary()},
      {"date", arrow::date32()},
      {"timestamp", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")},
      {"timestamp_ntz", arrow::timestamp(arrow::TimeUnit::MICRO)},
  };
  return scalars;
}

Result<TypePtr> ReadType(const Json& type, const std::string& column) {
  const std::string name = type.is_string() ? type : type.at("type");
  if (Scalars().contains(name)) return Scalars().at(name);
  if (name.starts_with("decimal(")) return ParseType(name);
  if (name == "array") {
    HR_ASSIGN(const TypePtr item, ReadType(type.at("elementType"), column));
    return arrow::list(arrow::field("item", item, type.value("containsNull", true)));
  }
  if (name == "map") {
    HR_ASSIGN(const TypePtr key, ReadType(type.at("keyType"), column));
    HR_ASSIGN(const TypePtr value, ReadType(type.at("valueType"), column));
    return arrow::map(key, arrow::field("value", value, type.value("valueContainsNull", true)));
  }
  if (name != "struct")
    return Failed("the column `{}` has the type `{}`, which is not supported", column, name);
  arrow::FieldVector fields;
  for (const Json& field : type.at("fields")) {
    const std::string field_name = field.at("name");
    HR_ASSIGN(const TypePtr field_type, ReadType(field.at("type"), field_name));
    fields.push_back(arrow::field(field_name, field_type, field.value("nullable", true)));
  }
  return arrow::struct_(fields);
}

/// Null if there is none.
const Json& Member(const Json& object, const char* name) {
  static const Json none;
  return object.contains(name) ? object[name] : none;
}

Result<Json> WriteType(const arrow::DataType& type, const Json& earlier);

Result<Json> WriteStruct(const arrow::FieldVector& fields, const Json& earlier) {
  std::map<std::string, const Json*> known;
  for (const Json& field : Member(earlier, "fields")) known[field.at("name")] = &field;
  std::map<std::string, std::string> spellings;
  Json written = Json::array();
  for (const auto& field : fields) {
    const std::string& name = field->name();
    if (const auto [other, is_new] = spellings.emplace(Lowercase(name), name); !is_new) {
      return Failed("Delta ignores letter case, so it cannot hold both `{}` and `{}`",
                    other->second, name)
          .Hint("rename one of them in a step");
    }
    Json entry =
        known.contains(name) ? *known[name] : Json{{"name", name}, {"metadata", Json::object()}};
    HR_ASSIGN(entry["type"], WriteType(*field->type(), Member(entry, "type")));
    entry["nullable"] = field->nullable();
    written.push_back(std::move(entry));
  }
  return Json{{"type", "struct"}, {"fields", std::move(written)}};
}

Result<Json> WriteType(const arrow::DataType& type, const Json& earlier) {
  if (type.id() == Type::STRUCT) return WriteStruct(type.fields(), earlier);
  if (type.id() == Type::LIST) {
    HR_ASSIGN(const Json item, WriteType(*type.field(0)->type(), Member(earlier, "elementType")));
    return Json{
        {"type", "array"}, {"elementType", item}, {"containsNull", type.field(0)->nullable()}};
  }
  if (type.id() == Type::MAP) {
    const auto& map = static_cast<const arrow::MapType&>(type);
    HR_ASSIGN(const Json key, WriteType(*map.key_type(), Member(earlier, "keyType")));
    HR_ASSIGN(const Json value, WriteType(*map.item_type(), Member(earlier, "valueType")));
    return Json{{"type", "map"},
                {"keyType", key},
                {"valueType", value},
                {"valueContainsNull", map.item_field()->nullable()}};
  }
  if (type.id() == Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return Json(fmt::format("decimal({},{})", decimal.precision(), decimal.scale()));
  }
  for (const auto& [name, scalar] : Scalars()) {
    if (scalar->Equals(type)) return Json(name);
  }
  return Failed("Delta has no type for {}", TypeName(type));
}

void CollectFields(const Json& type, std::vector<const Json*>& fields) {
  if (!type.is_object()) return;
  for (const char* part : {"elementType", "keyType", "valueType"})
    CollectFields(Member(type, part), fields);
  for (const Json& field : Member(type, "fields")) {
    fields.push_back(&field);
    CollectFields(Member(field, "type"), fields);
  }
}

}  // namespace

Result<SchemaPtr> ReadSchema(const Json& schema) {
  HR_ASSIGN(const TypePtr type, ReadType(schema, ""));
  return arrow::schema(type->fields());
}

Result<Json> WriteSchema(const arrow::Schema& schema, const Json& earlier) {
  return WriteStruct(schema.fields(), earlier);
}

std::vector<const Json*> AllFields(const Json& type) {
  std::vector<const Json*> fields;
  CollectFields(type, fields);
  return fields;
}

bool HasZonelessTimestamp(const arrow::FieldVector& fields) {
  return std::ranges::any_of(fields, [](const auto& field) {
    return field->type()->Equals(Scalars().at("timestamp_ntz")) ||
           HasZonelessTimestamp(field->type()->fields());
  });
}

}  // namespace headrace::tables::delta
