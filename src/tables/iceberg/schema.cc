#include "tables/iceberg/schema.h"

#include <arrow/api.h>

#include "core/text.h"

namespace headrace::tables::iceberg {
namespace {

using arrow::Type;
using FieldPtr = std::shared_ptr<arrow::Field>;

const std::map<std::string, TypePtr>& Scalars() {
  static const std::map<std::string, TypePtr> kScalars = {
      {"boolean", arrow::boolean()},
      {"int", arrow::int32()},
      {"long", arrow::int64()},
      {"float", arrow::float32()},
      {"double", arrow::float64()},
      {"date", arrow::date32()},
      {"timestamp", arrow::timestamp(arrow::TimeUnit::MICRO)},
      {"timestamptz", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")},
      {"string", arrow::utf8()},
      {"binary", arrow::binary()},
  };
  return kScalars;
}

FieldPtr WithId(const FieldPtr& field, int id) {
  return field->WithMergedMetadata(
      arrow::key_value_metadata({std::string(kFieldIdKey)}, {std::to_string(id)}));
}

TypePtr MapOf(const FieldPtr& key, const FieldPtr& value) {
  return std::make_shared<arrow::MapType>(key->WithNullable(false), value);
}

/// By field id, from every level of a name mapping.
void GatherNames(const Json& mapping, std::map<int, Json>& names) {
  for (const Json& entry : mapping) {
    if (entry.contains("field-id")) names[entry["field-id"]] = entry.at("names");
    if (entry.contains("fields")) GatherNames(entry["fields"], names);
  }
}

class SchemaParser {
 public:
  explicit SchemaParser(const Json& name_mapping) {
    if (name_mapping.is_string()) GatherNames(Json::parse(name_mapping.get<std::string>()), names_);
  }

  Result<arrow::FieldVector> ParseFields(const Json& record) const {
    arrow::FieldVector fields;
    for (const Json& each : record.at("fields")) {
      const std::string name = each.at("name");
      HR_ASSIGN(const TypePtr type, ParseType(each.at("type"), name));
      FieldPtr field = WithId(arrow::field(name, type, each.at("required") != true), each.at("id"));
      if (const Json names = StoredNames(each); !names.is_null()) {
        field = field->WithMergedMetadata(
            arrow::key_value_metadata({std::string(kStoredNamesKey)}, {Dump(names)}));
      }
      fields.push_back(std::move(field));
    }
    return fields;
  }

 private:
  /// Null if the field's own name is right. It may belong to a field that has been dropped.
  Json StoredNames(const Json& field) const {
    const Json own = Json::array({field["name"]});
    if (const auto names = names_.find(field["id"]); names != names_.end())
      return names->second == own ? Json() : names->second;
    const auto has_name = [&](const auto& other) {
      return std::ranges::count(other.second, own[0]) > 0;
    };
    return std::ranges::any_of(names_, has_name) ? Json::array() : Json();
  }

  /// A list's element, or a map's key or value.
  Result<FieldPtr> ParsePart(const Json& type, const std::string& part,
                             const std::string& column) const {
    HR_ASSIGN(const TypePtr inner, ParseType(type.at(part), column));
    return WithId(arrow::field(part, inner, !type.value(part + "-required", true)),
                  type.at(part + "-id"));
  }

  Result<TypePtr> ParseType(const Json& type, const std::string& column) const {
    const std::string name = type.is_string() ? type : type.at("type");
    if (name == "struct") {
      HR_ASSIGN(const arrow::FieldVector fields, ParseFields(type));
      return arrow::struct_(fields);
    }
    if (name == "list") {
      HR_ASSIGN(const FieldPtr element, ParsePart(type, "element", column));
      return arrow::list(element);
    }
    if (name == "map") {
      HR_ASSIGN(const FieldPtr key, ParsePart(type, "key", column));
      HR_ASSIGN(const FieldPtr value, ParsePart(type, "value", column));
      return MapOf(key, value);
    }
    if (TypePtr scalar = ScalarNamed(name)) return scalar;
    return Failed("the field `{}` has the type `{}`, which is not supported", Printable(column),
                  Printable(name));
  }

  std::map<int, Json> names_;
};

Result<Json> PrintType(const arrow::DataType& type, const Json& earlier);

Result<Json> PrintFields(const arrow::FieldVector& fields, const Json& earlier) {
  Json printed = Json::array();
  for (const FieldPtr& field : fields) {
    const Json* before = FindField(earlier, FieldId(*field));
    Json& entry = printed.emplace_back(before != nullptr ? *before : Json::object());
    entry["id"] = FieldId(*field);
    entry["name"] = field->name();
    entry["required"] = !field->nullable();
    HR_ASSIGN(entry["type"], PrintType(*field->type(), earlier));
  }
  return Json{{"type", "struct"}, {"fields", std::move(printed)}};
}

Result<Json> PrintType(const arrow::DataType& type, const Json& earlier) {
  if (type.id() == Type::STRUCT) return PrintFields(type.fields(), earlier);
  if (type.id() == Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return Json(fmt::format("decimal({}, {})", decimal.precision(), decimal.scale()));
  }
  if (type.id() == Type::LIST || type.id() == Type::MAP) {
    const bool is_map = type.id() == Type::MAP;
    const arrow::FieldVector& parts = is_map ? type.field(0)->type()->fields() : type.fields();
    Json printed = {{"type", is_map ? "map" : "list"}};
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::string part = !is_map ? "element" : i == 0 ? "key" : "value";
      printed[part + "-id"] = FieldId(*parts[i]);
      if (part != "key") printed[part + "-required"] = !parts[i]->nullable();
      HR_ASSIGN(printed[part], PrintType(*parts[i]->type(), earlier));
    }
    return printed;
  }
  for (const auto& [name, scalar] : Scalars()) {
    if (scalar->Equals(type)) return Json(name);
  }
  return Failed("Iceberg has no type for {}", type.ToString());
}

/// A level at a time, as Iceberg's own libraries number them.
arrow::FieldVector Numbered(arrow::FieldVector fields, int& last_id) {
  for (FieldPtr& field : fields) {
    if (FieldId(*field) == 0) field = WithId(field, ++last_id);
  }
  for (FieldPtr& field : fields) {
    const TypePtr type = field->type();
    if (type->id() == Type::STRUCT) {
      field = field->WithType(arrow::struct_(Numbered(type->fields(), last_id)));
    } else if (type->id() == Type::LIST) {
      field =
          field->WithType(arrow::list(Numbered(type->fields(), last_id)[0]->WithName("element")));
    } else if (type->id() == Type::MAP) {
      const arrow::FieldVector parts = Numbered(type->field(0)->type()->fields(), last_id);
      field = field->WithType(MapOf(parts[0], parts[1]));
    }
  }
  return fields;
}

}  // namespace

int FieldId(const arrow::Field& field) {
  const int index = field.metadata() ? field.metadata()->FindKey(kFieldIdKey) : -1;
  return index < 0 ? 0 : static_cast<int>(ParseCount(field.metadata()->value(index)).value_or(0));
}

int HighestFieldId(const arrow::FieldVector& fields) {
  int highest = 0;
  for (const FieldPtr& field : fields)
    highest = std::max({highest, FieldId(*field), HighestFieldId(field->type()->fields())});
  return highest;
}

TypePtr ScalarNamed(const std::string& name) {
  if (const auto found = Scalars().find(name); found != Scalars().end()) return found->second;
  constexpr std::string_view kDecimal = "decimal(";
  if (!name.starts_with(kDecimal) || !name.ends_with(')')) return nullptr;
  const auto parts =
      Split(std::string_view(name).substr(kDecimal.size(), name.size() - kDecimal.size() - 1), ',');
  if (parts.size() != 2) return nullptr;
  const std::optional<uint64_t> precision = ParseCount(Trim(parts[0]));
  const std::optional<uint64_t> scale = ParseCount(Trim(parts[1]));
  if (!precision || !scale) return nullptr;
  return arrow::Decimal128Type::Make(static_cast<int>(*precision), static_cast<int>(*scale))
      .ValueOr(nullptr);
}

Result<SchemaPtr> ParseSchema(const Json& schema, const Json& name_mapping) {
  HR_ASSIGN(arrow::FieldVector fields, SchemaParser(name_mapping).ParseFields(schema));
  return arrow::schema(std::move(fields));
}

Result<Json> PrintSchema(const arrow::Schema& schema, const Json& earlier) {
  HR_ASSIGN(Json printed, PrintFields(schema.fields(), earlier));
  const Json identifiers =
      earlier.is_object() ? earlier.value("identifier-field-ids", Json()) : Json();
  const auto is_required = [&](const Json& id) {
    const Json* field = FindField(printed, id);
    return field != nullptr && field->at("required") == true;
  };
  if (!identifiers.empty() && std::ranges::all_of(identifiers, is_required))
    printed["identifier-field-ids"] = identifiers;
  return printed;
}

const Json* FindField(const Json& schema, int id) {
  if (!schema.is_object()) return nullptr;
  for (const char* part : {"element", "key", "value"}) {
    if (const Json* found = schema.contains(part) ? FindField(schema[part], id) : nullptr)
      return found;
  }
  if (!schema.contains("fields")) return nullptr;
  for (const Json& field : schema["fields"]) {
    if (field.at("id").get<int>() == id) return &field;
    if (const Json* found = FindField(field.at("type"), id)) return found;
  }
  return nullptr;
}

SchemaPtr AssignFieldIds(const arrow::Schema& schema, const SchemaPtr& present, int last_id) {
  arrow::FieldVector fields = schema.fields();
  for (FieldPtr& field : fields) {
    const FieldPtr same = present ? present->GetFieldByName(field->name()) : nullptr;
    if (FieldId(*field) != 0 || !same || field->type()->num_fields() > 0) continue;
    if (same->type()->Equals(field->type()) || IsPromotion(*same->type(), *field->type()))
      field = WithId(field, FieldId(*same));
  }
  last_id = std::max(last_id, HighestFieldId(fields));
  return arrow::schema(Numbered(std::move(fields), last_id), schema.metadata());
}

bool IsPromotion(const arrow::DataType& from, const arrow::DataType& to) {
  if (from.id() == Type::DECIMAL128 && to.id() == Type::DECIMAL128) {
    const auto& narrow = static_cast<const arrow::DecimalType&>(from);
    const auto& wide = static_cast<const arrow::DecimalType&>(to);
    return narrow.scale() == wide.scale() && narrow.precision() < wide.precision();
  }
  return (from.id() == Type::INT32 && to.id() == Type::INT64) ||
         (from.id() == Type::FLOAT && to.id() == Type::DOUBLE);
}

}  // namespace headrace::tables::iceberg
