#include "rows/formats/conform.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension/json.h>
#include <arrow/util/bitmap_ops.h>

#include <set>

#include "rows/columns/columns.h"

namespace headrace {
namespace {

using arrow::Type;

bool IsExtension(const arrow::DataType& type, std::string_view name) {
  return type.id() == Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == name;
}

arrow::FieldVector ReplaceFields(const arrow::FieldVector& fields, const TypeRule& rule);

TypePtr ReplaceType(const TypePtr& original, const TypeRule& rule) {
  TypePtr type = rule(original);
  switch (type->id()) {
    case Type::STRUCT:
      return arrow::struct_(ReplaceFields(type->fields(), rule));
    case Type::LIST:
      return arrow::list(ReplaceType(type->field(0)->type(), rule));
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return arrow::map(ReplaceType(map.key_type(), rule), ReplaceType(map.item_type(), rule));
    }
    default:
      return type;
  }
}

arrow::FieldVector ReplaceFields(const arrow::FieldVector& fields, const TypeRule& rule) {
  arrow::FieldVector replaced;
  replaced.reserve(fields.size());
  for (const auto& field : fields) {
    replaced.push_back(arrow::field(field->name(), ReplaceType(field->type(), rule)));
  }
  return replaced;
}

Status CheckFields(const arrow::FieldVector& fields, const std::string& prefix) {
  std::set<std::string_view> names;
  for (const auto& field : fields) {
    const std::string path = prefix + field->name();
    const Type::type id = field->type()->id();
    if (!names.insert(field->name()).second) return Failed("it has two columns named `{}`", path);
    if (arrow::is_union(id) || arrow::is_interval(id) || id == Type::RUN_END_ENCODED) {
      return Failed("the column `{}` has the type {}, which is not supported", path,
                    field->type()->name());
    }
    HR_TRY(CheckFields(field->type()->fields(), path + "."));
  }
  return {};
}

Result<ArrayPtr> ConformArray(const ArrayPtr& array, const TypePtr& type);

Result<arrow::ArrayVector> ConformFields(const arrow::ArrayVector& arrays,
                                         const arrow::FieldVector& from,
                                         const arrow::FieldVector& to, int64_t length) {
  arrow::ArrayVector conformed(to.size());
  for (size_t i = 0; i < to.size(); ++i) {
    const auto is_match = [&](const auto& field) { return field->name() == to[i]->name(); };
    const size_t found = i < from.size() && is_match(from[i])
                             ? i
                             : std::ranges::find_if(from, is_match) - from.begin();
    Result<ArrayPtr> array = found < from.size()
                                 ? ConformArray(arrays[found], to[i]->type())
                                 : FromArrow(arrow::MakeArrayOfNull(to[i]->type(), length));
    if (!array.ok()) return Failed("`{}`: {}", to[i]->name(), array.error().message);
    conformed[i] = std::move(*array);
  }
  return conformed;
}

Result<ArrayPtr> ConformStruct(const arrow::StructArray& array, const TypePtr& type) {
  HR_ASSIGN(const arrow::ArrayVector children,
            ConformFields(array.fields(), array.type()->fields(), type->fields(), array.length()));
  HR_ASSIGN(auto validity, Validity(array));
  return std::make_shared<arrow::StructArray>(type, array.length(), children, std::move(validity));
}

template <typename ListArray>
Result<ArrayPtr> ConformList(const arrow::Array& any, const TypePtr& type) {
  const auto& array = static_cast<const ListArray&>(any);
  HR_ASSIGN(const ArrayPtr flat, FromArrow(array.Flatten()));
  if (flat->length() > INT32_MAX) return Failed("one batch of its lists has too many items");
  std::vector<int32_t> offsets(array.length() + 1);
  for (int64_t i = 0; i < array.length(); ++i) {
    offsets[i + 1] = offsets[i] + static_cast<int32_t>(array.IsNull(i) ? 0 : array.value_length(i));
  }
  // A map's entries have two fields, whatever their names.
  const TypePtr& item_type = type->field(0)->type();
  ArrayPtr items;
  if (type->id() == Type::MAP) {
    const auto& entries = static_cast<const arrow::StructArray&>(*flat);
    HR_ASSIGN(const ArrayPtr keys, ConformArray(entries.field(0), item_type->field(0)->type()));
    HR_ASSIGN(const ArrayPtr values, ConformArray(entries.field(1), item_type->field(1)->type()));
    items = std::make_shared<arrow::StructArray>(item_type, flat->length(),
                                                 arrow::ArrayVector{keys, values});
  } else {
    HR_ASSIGN(items, ConformArray(flat, item_type));
  }
  HR_ASSIGN(auto validity, Validity(array));
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, array.length(), {std::move(validity), arrow::Buffer::FromVector(std::move(offsets))},
      {items->data()}));
}

Result<ArrayPtr> Spell(const arrow::Array& array,
                       void (*append)(const arrow::Array&, int64_t, std::string&)) {
  arrow::StringBuilder builder;
  std::string text;
  for (int64_t i = 0; i < array.length(); ++i) {
    text.clear();
    if (array.IsValid(i)) append(array, i, text);
    HR_TRY(FromArrow(array.IsValid(i) ? builder.Append(text) : builder.AppendNull()));
  }
  return FromArrow(builder.Finish());
}

void AppendUuid(const arrow::Array& array, int64_t index, std::string& out) {
  out += SpellUuid(static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(index));
}

Result<ArrayPtr> ConformArray(const ArrayPtr& array, const TypePtr& type) {
  // Comparing metadata also compares the names of lists' and maps' inner fields.
  if (array->type()->Equals(*type, /*check_metadata=*/true)) return array;
  if (array->type_id() == Type::NA) return FromArrow(arrow::MakeArrayOfNull(type, array->length()));
  if (array->type_id() == Type::DICTIONARY) {
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
    HR_ASSIGN(const ArrayPtr values, ConformArray(encoded.dictionary(), type));
    return FromArrow(arrow::compute::Take(*values, *encoded.indices()));
  }
  const ArrayPtr storage = array->type_id() == Type::EXTENSION
                               ? static_cast<const arrow::ExtensionArray&>(*array).storage()
                               : nullptr;
  if (IsJsonText(*type)) {
    HR_ASSIGN(const ArrayPtr text, IsJsonText(*array->type()) ? ConformArray(storage, arrow::utf8())
                                                              : Spell(*array, AppendJson));
    return arrow::ExtensionType::WrapArray(type, text);
  }
  if (IsExtension(*array->type(), "arrow.uuid")) return Spell(*storage, AppendUuid);
  if (arrow::is_integer(array->type_id()) && type->id() == Type::DECIMAL128) {
    // Cast directly, it would be judged by the largest integer that it could hold.
    HR_ASSIGN(const ArrayPtr whole,
              FromArrow(arrow::compute::Cast(*array, arrow::decimal128(20, 0))));
    return ConformArray(whole, type);
  }
  switch (array->type_id()) {
    case Type::EXTENSION:
      return ConformArray(storage, type);
    case Type::STRUCT:
      return ConformStruct(static_cast<const arrow::StructArray&>(*array), type);
    case Type::LIST:
    case Type::MAP:
      return ConformList<arrow::ListArray>(*array, type);
    case Type::LARGE_LIST:
      return ConformList<arrow::LargeListArray>(*array, type);
    case Type::FIXED_SIZE_LIST:
      return ConformList<arrow::FixedSizeListArray>(*array, type);
    case Type::LIST_VIEW:
      return ConformList<arrow::ListViewArray>(*array, type);
    case Type::LARGE_LIST_VIEW:
      return ConformList<arrow::LargeListViewArray>(*array, type);
    default:
      return FromArrow(arrow::compute::Cast(*array, type));
  }
}

}  // namespace

Result<std::shared_ptr<arrow::Buffer>> Validity(const arrow::Array& array) {
  if (array.null_count() == 0) return nullptr;
  return FromArrow(arrow::internal::CopyBitmap(
      arrow::default_memory_pool(), array.null_bitmap_data(), array.offset(), array.length()));
}

bool IsJsonText(const arrow::DataType& type) { return IsExtension(type, "arrow.json"); }

std::string SpellUuid(std::string_view bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    fmt::format_to(std::back_inserter(text), "{:02x}", static_cast<uint8_t>(bytes[i]));
  }
  return text;
}

TypePtr PlainType(const TypePtr& type) {
  switch (type->id()) {
    case Type::DICTIONARY:
      return PlainType(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Type::EXTENSION:
      if (IsJsonText(*type)) return arrow::extension::json();
      if (IsExtension(*type, "arrow.uuid")) return arrow::utf8();
      return PlainType(static_cast<const arrow::ExtensionType&>(*type).storage_type());
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
      return arrow::list(type->field(0)->type());
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      if (decimal.precision() > arrow::Decimal128Type::kMaxPrecision) return arrow::utf8();
      return arrow::decimal128(decimal.precision(), decimal.scale());
    }
    case Type::DATE64:
      return arrow::date32();
    case Type::TIME32:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case Type::DURATION:
      return arrow::int64();
    case Type::TIMESTAMP: {
      const auto& timestamp = static_cast<const arrow::TimestampType&>(*type);
      return arrow::timestamp(timestamp.unit(), timestamp.timezone().empty() ? "" : "UTC");
    }
    default:
      return type;
  }
}

TypePtr InMillisecondsOrFiner(const TypePtr& type) {
  if (type->id() != Type::TIMESTAMP) return type;
  const auto& timestamp = static_cast<const arrow::TimestampType&>(*type);
  return arrow::timestamp(std::max(timestamp.unit(), arrow::TimeUnit::MILLI), timestamp.timezone());
}

TypePtr InSignedIntegers(const TypePtr& type) {
  switch (type->id()) {
    case Type::INT8:
    case Type::INT16:
    case Type::UINT8:
    case Type::UINT16:
      return arrow::int32();
    case Type::UINT32:
      return arrow::int64();
    case Type::UINT64:
      return arrow::decimal128(20, 0);
    default:
      return type;
  }
}

SchemaPtr ReplaceTypes(const arrow::Schema& schema, const TypeRule& rule) {
  return arrow::schema(ReplaceFields(schema.fields(), rule));
}

Result<SchemaPtr> PlainSchema(const arrow::Schema& schema) {
  SchemaPtr plain = ReplaceTypes(schema, PlainType);
  HR_TRY(CheckFields(plain->fields(), ""));
  return plain;
}

Result<SchemaPtr> Unify(const SchemaPtr& earlier, const SchemaPtr& later) {
  if (earlier->Equals(*later)) return earlier;
  arrow::Field::MergeOptions lossless = arrow::Field::MergeOptions::Permissive();
  lossless.promote_decimal_to_float = false;
  lossless.promote_binary = false;
  arrow::FieldVector fields = earlier->fields();
  for (const auto& field : later->fields()) {
    const int index = earlier->GetFieldIndex(field->name());
    if (index < 0) {
      fields.push_back(field);
      continue;
    }
    const auto merged = fields[index]->MergeWith(field, lossless);
    if (!merged.ok()) {
      return Failed("the column `{}` is {} here and was {} before", field->name(),
                    TypeName(*field->type()), TypeName(*fields[index]->type()));
    }
    fields[index] = *merged;
  }
  return ReplaceTypes(arrow::Schema(std::move(fields)), PlainType);
}

Result<BatchPtr> Conform(const BatchPtr& batch, const SchemaPtr& schema) {
  if (batch->schema() == schema) return batch;
  HR_ASSIGN(arrow::ArrayVector columns, ConformFields(batch->columns(), batch->schema()->fields(),
                                                      schema->fields(), batch->num_rows()));
  return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
}

}  // namespace headrace
