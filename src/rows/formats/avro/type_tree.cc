#include "rows/formats/avro/type_tree.h"

#include <arrow/api.h>
#include <arrow/extension/json.h>

#include <algorithm>
#include <map>

#include "core/limits.h"
#include "rows/formats/avro_schema.h"

namespace headrace {
namespace {

using Kind = AvroType::Kind;

/// Names let a short schema stand for an enormous one.
constexpr size_t kMaxTypes = 500'000;
/// Each level of data can be a union and a record.
constexpr int kMaxHeight = 2 * kMaxNesting + 2;
constexpr int kMaxScale = 1000;

/// By the type's name, with that of its logical type after a space.
const AvroType* FindSimpleType(const std::string& name) {
  using arrow::TimeUnit;
  static const std::map<std::string, AvroType> kTypes = {
      {"null", {.kind = Kind::kNull, .column = arrow::null(), .is_nullable = true}},
      {"boolean", {Kind::kBoolean, arrow::boolean()}},
      {"int", {Kind::kInt, arrow::int32()}},
      {"long", {Kind::kLong, arrow::int64()}},
      {"float", {Kind::kFloat, arrow::float32()}},
      {"double", {Kind::kDouble, arrow::float64()}},
      {"bytes", {Kind::kBytes, arrow::binary()}},
      {"string", {Kind::kBytes, arrow::utf8()}},
      {"int date", {Kind::kInt, arrow::date32()}},
      {"int time-millis", {Kind::kTimeMillis, arrow::time64(TimeUnit::MICRO)}},
      {"long time-micros", {Kind::kLong, arrow::time64(TimeUnit::MICRO)}},
      {"long timestamp-millis", {Kind::kLong, arrow::timestamp(TimeUnit::MILLI, "UTC")}},
      {"long timestamp-micros", {Kind::kLong, arrow::timestamp(TimeUnit::MICRO, "UTC")}},
      {"long timestamp-nanos", {Kind::kLong, arrow::timestamp(TimeUnit::NANO, "UTC")}},
      {"long local-timestamp-millis", {Kind::kLong, arrow::timestamp(TimeUnit::MILLI)}},
      {"long local-timestamp-micros", {Kind::kLong, arrow::timestamp(TimeUnit::MICRO)}},
      {"long local-timestamp-nanos", {Kind::kLong, arrow::timestamp(TimeUnit::NANO)}},
  };
  const auto found = kTypes.find(name);
  return found != kTypes.end() ? &found->second : nullptr;
}

/// Null if `schema` has no such member.
const Json& Member(const Json& schema, std::string_view name) {
  static const Json kAbsent;
  const auto found = schema.find(name);
  return found != schema.end() ? *found : kAbsent;
}

std::string TextOf(const Json& schema, std::string_view name) {
  const Json& member = Member(schema, name);
  return member.is_string() ? member.get<std::string>() : "";
}

/// Makes `bytes` or `fixed` a decimal. Avro has readers ignore a logical type that is not valid.
void ApplyDecimal(const Json& schema, AvroType& type) {
  const Json& precision = Member(schema, "precision");
  const Json scale =
      schema.contains("scale") && schema["scale"].is_primitive() ? schema["scale"] : Json(0);
  if (TextOf(schema, "logicalType") != "decimal" || !precision.is_number_integer() ||
      !scale.is_number_integer() || precision < 1 || scale < 0 || scale > precision ||
      scale > kMaxScale) {
    return;
  }
  const bool fits = precision <= arrow::Decimal128Type::kMaxPrecision;
  type.scale = scale.get<int>();
  type.kind = fits ? Kind::kDecimal : Kind::kDecimalText;
  type.column = fits ? arrow::decimal128(precision.get<int>(), type.scale) : arrow::utf8();
}

TypePtr StructOf(const AvroType& record) {
  arrow::FieldVector fields;
  fields.reserve(record.children.size());
  for (size_t i = 0; i < record.children.size(); ++i) {
    const AvroType& child = *record.children[i];
    fields.push_back(arrow::field(record.names[i], child.column, child.is_nullable));
  }
  return arrow::struct_(fields);
}

class Parser {
 public:
  explicit Parser(std::deque<AvroType>& types) : types_(types) {}

  Result<const AvroType*> ParseRow(const Json& schema) {
    HR_ASSIGN(const AvroType* type, Parse(schema, "", 0));
    if (type->kind == Kind::kRecord) return type;
    AvroType& row = Add({.kind = Kind::kRecord, .children = {type}, .names = {"value"}});
    row.column = StructOf(row);
    return &row;
  }

 private:
  AvroType& Add(AvroType type) { return types_.emplace_back(std::move(type)); }

  /// `space` is the namespace of the nearest named type around `schema`.
  Result<const AvroType*> Parse(const Json& schema, const std::string& space, int depth) {
    if (depth > kMaxHeight) return Failed("it is nested too deeply");
    if (schema.is_string()) return Find(schema.get<std::string>(), space);
    if (schema.is_array()) return ParseUnion(schema, space, depth);
    if (!schema.contains("type")) return Failed("a type is missing");
    if (!schema["type"].is_string()) return Parse(schema["type"], space, depth + 1);

    const std::string name = TextOf(schema, "type");
    if (name == "record" || name == "error") return ParseRecord(schema, space, depth);
    if (name == "enum") return ParseEnum(schema, space);
    if (name == "fixed") return ParseFixed(schema, space);
    if (name == "array") {
      HR_ASSIGN(const AvroType* items, Parse(Member(schema, "items"), space, depth + 1));
      return Measure(Add({Kind::kArray, arrow::list(items->column), {items}}));
    }
    if (name == "map") {
      HR_ASSIGN(const AvroType* values, Parse(Member(schema, "values"), space, depth + 1));
      return Measure(Add({Kind::kMap,
                          arrow::map(arrow::utf8(), values->column),
                          {FindSimpleType("string"), values}}));
    }
    if (name == "bytes") {
      AvroType& type = Add(*FindSimpleType(name));
      ApplyDecimal(schema, type);
      return &type;
    }
    // BigQuery's mark.
    if (name == "string" && TextOf(schema, "sqlType") == "JSON") {
      return &Add({Kind::kBytes, arrow::extension::json()});
    }
    const AvroType* logical = FindSimpleType(name + " " + TextOf(schema, "logicalType"));
    return logical != nullptr ? logical : Find(name, space);
  }

  Result<const AvroType*> Find(const std::string& name, const std::string& space) {
    if (const AvroType* simple = FindSimpleType(name)) return simple;
    auto found = named_.find(FullName(name, space));
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) return Failed("the type `{}` is not defined", name);
    // A record gets its column once all its fields are parsed.
    if (found->second->column) return found->second;
    return &Add({Kind::kRecursion, arrow::extension::json(), {found->second}});
  }

  static std::string FullName(const std::string& name, const std::string& space) {
    return name.find('.') != std::string::npos ? name : space + "." + name;
  }

  /// Returns the type's own namespace.
  std::string Define(const Json& schema, const std::string& space, const AvroType& type) {
    const std::string name =
        FullName(TextOf(schema, "name"),
                 Member(schema, "namespace").is_string() ? TextOf(schema, "namespace") : space);
    named_[name] = &type;
    // Writers refer to a type that has no namespace by its bare name, from inside any.
    if (name.starts_with('.')) named_[name.substr(1)] = &type;
    return name.substr(0, name.rfind('.'));
  }

  Result<const AvroType*> ParseRecord(const Json& schema, const std::string& space, int depth) {
    const Json& fields = Member(schema, "fields");
    if (!fields.is_array())
      return Failed("the record `{}` has no list of fields", TextOf(schema, "name"));
    AvroType& record = Add({Kind::kRecord});
    const std::string inner = Define(schema, space, record);
    for (const Json& field : fields) {
      if (!Member(field, "name").is_string())
        return Failed("a field of `{}` has no name", TextOf(schema, "name"));
      HR_ASSIGN(const AvroType* type, Parse(Member(field, "type"), inner, depth + 1));
      record.children.push_back(type);
      record.names.push_back(
          TextOf(field, Member(field, kAvroColumnName).is_string() ? kAvroColumnName : "name"));
    }
    record.column = StructOf(record);
    return Measure(record);
  }

  Result<const AvroType*> ParseEnum(const Json& schema, const std::string& space) {
    const Json& symbols = Member(schema, "symbols");
    if (!symbols.is_array() || !std::ranges::all_of(symbols, &Json::is_string)) {
      return Failed("the enum `{}` has no list of symbols", TextOf(schema, "name"));
    }
    const AvroType& type = Add({.kind = Kind::kEnum,
                                .column = arrow::utf8(),
                                .names = symbols.get<std::vector<std::string>>()});
    Define(schema, space, type);
    return &type;
  }

  Result<const AvroType*> ParseFixed(const Json& schema, const std::string& space) {
    const Json& size = Member(schema, "size");
    if (!size.is_number_integer() || size < 0)
      return Failed("the fixed `{}` has no size", TextOf(schema, "name"));
    AvroType& type =
        Add({.kind = Kind::kBytes, .column = arrow::binary(), .fixed_size = size.get<uint64_t>()});
    Define(schema, space, type);
    ApplyDecimal(schema, type);
    const std::string logical = TextOf(schema, "logicalType");
    if (logical == "uuid" && size == 16) {
      type.kind = Kind::kUuid;
      type.column = arrow::utf8();
    } else if (logical == "duration" && size == 12) {
      const AvroType* part = &Add({Kind::kDurationPart, arrow::int64()});
      type = {.kind = Kind::kRecord,
              .children = {part, part, part},
              .names = {"months", "days", "milliseconds"}};
      type.column = StructOf(type);
    }
    return Measure(type);
  }

  Result<const AvroType*> ParseUnion(const Json& schema, const std::string& space, int depth) {
    if (schema.empty()) return Failed("a union has no branches");
    AvroType& type = Add({Kind::kOptional, arrow::null()});
    size_t others = 0;
    for (const Json& each : schema) {
      HR_ASSIGN(const AvroType* branch, Parse(each, space, depth + 1));
      if (branch->kind == Kind::kOptional || branch->kind == Kind::kUnion)
        return Failed("a union holds another");
      type.children.push_back(branch);
      type.is_nullable |= branch->is_nullable;
      if (branch->kind == Kind::kNull) continue;
      ++others;
      type.column = branch->column;
    }
    if (others <= 1) return Measure(type);
    type.kind = Kind::kUnion;
    type.column = arrow::extension::json();
    return &type;
  }

  static Result<const AvroType*> Measure(AvroType& type) {
    for (const AvroType* child : type.children) {
      type.type_count += child->type_count;
      type.height = std::max(type.height, child->height + 1);
    }
    if (type.type_count > kMaxTypes) return Failed("it has too many fields");
    if (type.height > kMaxHeight) return Failed("it is nested too deeply");
    return &type;
  }

  std::deque<AvroType>& types_;
  std::map<std::string, const AvroType*> named_;
};

}  // namespace

Result<std::shared_ptr<const AvroTypeTree>> AvroTypeTree::Parse(const Json& schema) {
  auto tree = std::make_shared<AvroTypeTree>();
  const Result<const AvroType*> row = Parser(tree->types_).ParseRow(schema);
  if (!row.ok()) return Failed("the Avro schema is not valid: {}", row.error().message);
  tree->row_ = *row;
  return tree;
}

Result<SchemaPtr> ColumnsOfAvroSchema(const Json& schema) {
  HR_ASSIGN(const auto tree, AvroTypeTree::Parse(schema));
  return arrow::schema(tree->row().column->fields());
}

}  // namespace headrace
