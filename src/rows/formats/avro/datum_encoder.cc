#include "rows/formats/avro/datum_encoder.h"

#include <arrow/api.h>
#include <arrow/extension/json.h>

#include <set>

#include "core/text.h"
#include "rows/formats/avro/binary.h"
#include "rows/formats/avro/type_tree.h"
#include "rows/formats/conform.h"

namespace headrace {
namespace {

using arrow::TimeUnit;
using arrow::Type;

TypePtr StorableType(const TypePtr& original) {
  TypePtr type = PlainType(original);
  switch (type->id()) {
    case Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      return decimal.scale() < 0 || decimal.scale() > decimal.precision() ? arrow::utf8() : type;
    }
    case Type::TIME64:
      return static_cast<const arrow::TimeType&>(*type).unit() == TimeUnit::NANO ? arrow::utf8()
                                                                                 : type;
    case Type::TIMESTAMP:
      return InMillisecondsOrFiner(type);
    case Type::MAP: {
      const TypePtr key = PlainType(static_cast<const arrow::MapType&>(*type).key_type());
      return key->id() == Type::STRING ? type : arrow::extension::json();
    }
    default:
      return InSignedIntegers(type);
  }
}

class SchemaWriter {
 public:
  Result<Json> Record(const arrow::FieldVector& columns) {
    Json record = {{"type", "record"},
                   {"name", records_ == 0 ? "Row" : fmt::format("Record{}", records_)},
                   {"fields", Json::array()}};
    ++records_;
    // A name that is allowed as it is never gives way to one that was changed.
    std::set<std::string> taken;
    for (const auto& column : columns) taken.insert(column->name());
    for (const auto& column : columns) {
      Json field = {{"default", nullptr}};
      HR_ASSIGN(field["type"], Nullable(*column->type()));
      const std::string stem = AvroName(column->name());
      std::string name = stem;
      if (name != column->name()) {
        for (int number = 2; !taken.insert(name).second; ++number)
          name = fmt::format("{}_{}", stem, number);
        field[kAvroColumnName] = column->name();
      }
      field["name"] = name;
      record["fields"].push_back(std::move(field));
    }
    return record;
  }

 private:
  static Json Logical(std::string_view type, std::string_view logical) {
    return {{"type", type}, {"logicalType", logical}};
  }

  Result<Json> Nullable(const arrow::DataType& type) {
    Json branches = Json::array({"null"});
    if (type.id() != Type::NA) {
      HR_ASSIGN(branches[1], Describe(type));
    }
    return branches;
  }

  Result<Json> Describe(const arrow::DataType& type) {
    switch (type.id()) {
      case Type::BOOL:
        return Json("boolean");
      case Type::INT32:
        return Json("int");
      case Type::INT64:
        return Json("long");
      case Type::FLOAT:
        return Json("float");
      case Type::DOUBLE:
        return Json("double");
      case Type::STRING:
        return Json("string");
      case Type::BINARY:
        return Json("bytes");
      case Type::EXTENSION:
        return Json{{"type", "string"}, {"sqlType", "JSON"}};
      case Type::DATE32:
        return Logical("int", "date");
      case Type::TIME64:
        return Logical("long", "time-micros");
      case Type::TIMESTAMP: {
        const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
        const TimeUnit::type unit = timestamp.unit();
        return Logical("long",
                       fmt::format("{}timestamp-{}", timestamp.timezone().empty() ? "local-" : "",
                                   unit == TimeUnit::MILLI   ? "millis"
                                   : unit == TimeUnit::MICRO ? "micros"
                                                             : "nanos"));
      }
      case Type::DECIMAL128: {
        const auto& decimal = static_cast<const arrow::DecimalType&>(type);
        Json described = Logical("bytes", "decimal");
        described["precision"] = decimal.precision();
        described["scale"] = decimal.scale();
        return described;
      }
      case Type::STRUCT:
        return Record(type.fields());
      case Type::LIST: {
        Json array = {{"type", "array"}};
        HR_ASSIGN(array["items"], Nullable(*type.field(0)->type()));
        return array;
      }
      case Type::MAP: {
        Json map = {{"type", "map"}};
        HR_ASSIGN(map["values"], Nullable(*static_cast<const arrow::MapType&>(type).item_type()));
        return map;
      }
      default:
        return Failed("Avro cannot hold the type {}", type.name());
    }
  }

  int records_ = 0;
};

template <typename Number>
Number NumberAt(const arrow::Array& array, int64_t index) {
  return array.data()->GetValues<Number>(1)[index];
}

std::string_view BytesAt(const arrow::Array& array, int64_t index) {
  return static_cast<const arrow::BinaryArray&>(array).GetView(index);
}

template <typename Number>
void AppendLittleEndian(Number value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Big-endian, in as few bytes as keep its sign.
void AppendDecimal(std::string_view little_endian, std::string& out) {
  while (little_endian.size() > 1 &&
         little_endian.back() ==
             (static_cast<int8_t>(little_endian.rbegin()[1]) < 0 ? '\xFF' : '\0')) {
    little_endian.remove_suffix(1);
  }
  AppendAvroLong(static_cast<int64_t>(little_endian.size()), out);
  out.append(little_endian.rbegin(), little_endian.rend());
}

void AppendValue(const arrow::Array& array, int64_t index, std::string& out);

void AppendItems(const arrow::ListArray& list, int64_t index, std::string& out) {
  const int64_t begin = list.value_offset(index);
  const int64_t end = list.value_offset(index + 1);
  if (begin < end) AppendAvroLong(end - begin, out);
  for (int64_t i = begin; i < end; ++i) {
    if (list.type_id() == Type::MAP) {
      const auto& entries = static_cast<const arrow::StructArray&>(*list.values());
      AppendAvroBytes(BytesAt(*entries.field(0), i), out);
      AppendValue(*entries.field(1), i, out);
    } else {
      AppendValue(*list.values(), i, out);
    }
  }
  AppendAvroLong(0, out);
}

void AppendValue(const arrow::Array& array, int64_t index, std::string& out) {
  const bool is_null = array.IsNull(index);
  AppendAvroLong(is_null ? 0 : 1, out);
  if (is_null) return;
  switch (array.type_id()) {
    case Type::BOOL:
      out += static_cast<char>(static_cast<const arrow::BooleanArray&>(array).Value(index));
      break;
    case Type::INT32:
    case Type::DATE32:
      AppendAvroLong(NumberAt<int32_t>(array, index), out);
      break;
    case Type::INT64:
    case Type::TIME64:
    case Type::TIMESTAMP:
      AppendAvroLong(NumberAt<int64_t>(array, index), out);
      break;
    case Type::FLOAT:
      AppendLittleEndian(NumberAt<float>(array, index), out);
      break;
    case Type::DOUBLE:
      AppendLittleEndian(NumberAt<double>(array, index), out);
      break;
    case Type::STRING:
    case Type::BINARY:
      AppendAvroBytes(BytesAt(array, index), out);
      break;
    case Type::EXTENSION:
      AppendAvroBytes(BytesAt(*static_cast<const arrow::ExtensionArray&>(array).storage(), index),
                      out);
      break;
    case Type::DECIMAL128:
      AppendDecimal(static_cast<const arrow::Decimal128Array&>(array).GetView(index), out);
      break;
    case Type::STRUCT:
      for (int i = 0; i < array.num_fields(); ++i) {
        AppendValue(*static_cast<const arrow::StructArray&>(array).field(i), index, out);
      }
      break;
    case Type::LIST:
    case Type::MAP:
      AppendItems(static_cast<const arrow::ListArray&>(array), index, out);
      break;
    default:
      break;  // AvroSchemaOf refuses it.
  }
}

}  // namespace

std::string AvroName(std::string_view name) {
  std::string allowed = name.empty() || IsDigit(name.front()) ? "_" : "";
  for (const char c : name) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    const bool continues_character = (c & 0xC0) == 0x80;
    if (!continues_character) allowed += is_letter || IsDigit(c) ? c : '_';
  }
  return allowed;
}

SchemaPtr AvroStorable(const arrow::Schema& schema) { return ReplaceTypes(schema, StorableType); }

Result<std::string> AvroSchemaOf(const arrow::Schema& schema) {
  HR_ASSIGN(const Json record, SchemaWriter().Record(schema.fields()));
  return Dump(record);
}

void AppendAvroDatum(const arrow::ArrayVector& columns, int64_t row, std::string& out) {
  for (const ArrayPtr& column : columns) AppendValue(*column, row, out);
}

}  // namespace headrace
