#include "rows/formats/avro/datum_decoder.h"

#include <arrow/api.h>

#include "core/limits.h"
#include "rows/columns/columns.h"
#include "rows/formats/conform.h"

namespace headrace {
namespace {

using Kind = AvroType::Kind;

/// What a value counts for, beside its text. Nulls take no bytes in Avro, so a few bytes can
/// claim any number of them, and it is the decoded size that must be limited.
constexpr size_t kValueBytes = 4;
constexpr size_t kMaxDatumBytes = kValueBytes * kMaxRecordBytes;

/// Arrow has no builders for JSON text.
TypePtr BuildableType(const TypePtr& type) { return IsJsonText(*type) ? arrow::utf8() : type; }

/// Undoes BuildableType.
void Retype(arrow::ArrayData& data, const TypePtr& type) {
  data.type = type;
  for (int i = 0; i < type->num_fields(); ++i) Retype(*data.child_data[i], type->field(i)->type());
}

template <typename Builder, typename Value>
Status AppendTo(arrow::ArrayBuilder& builder, const Value& value) {
  return FromArrow(static_cast<Builder&>(builder).Append(value));
}

Status AppendLong(arrow::ArrayBuilder& builder, arrow::Type::type id, int64_t value) {
  if (id == arrow::Type::TIMESTAMP) return AppendTo<arrow::TimestampBuilder>(builder, value);
  if (id == arrow::Type::TIME64) return AppendTo<arrow::Time64Builder>(builder, value);
  return AppendTo<arrow::Int64Builder>(builder, value);
}

template <typename Decimal>
Result<Decimal> ParseUnscaled(std::string_view bytes) {
  // A `fixed` can be wider than its values, and then begins with copies of the sign.
  while (bytes.size() > sizeof(Decimal) &&
         bytes[0] == (static_cast<int8_t>(bytes[1]) < 0 ? '\xFF' : '\0')) {
    bytes.remove_prefix(1);
  }
  if (bytes.empty()) return Decimal();
  if (bytes.size() > sizeof(Decimal)) return Failed("a decimal has too many digits");
  return FromArrow(
      Decimal::FromBigEndian(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
}

/// Arrow would give small numbers an exponent.
std::string SpellDecimal(const arrow::Decimal256& unscaled, size_t scale) {
  std::string text = unscaled.ToIntegerString();
  const size_t sign = text.starts_with('-') ? 1 : 0;
  if (const size_t digits = text.size() - sign; digits <= scale)
    text.insert(sign, scale + 1 - digits, '0');
  if (scale > 0) text.insert(text.size() - scale, ".");
  return text;
}

}  // namespace

Result<std::unique_ptr<AvroDecoder>> AvroDecoder::Make(std::shared_ptr<const AvroTypeTree> types) {
  const arrow::Schema declared(types->row().column->fields());
  HR_ASSIGN(SchemaPtr schema, PlainSchema(declared));
  HR_ASSIGN(auto rows, FromArrow(arrow::MakeBuilder(
                           arrow::struct_(ReplaceTypes(declared, BuildableType)->fields()))));
  return std::make_unique<AvroDecoder>(std::move(types), std::move(schema), std::move(rows));
}

AvroDecoder::AvroDecoder(std::shared_ptr<const AvroTypeTree> types, SchemaPtr schema,
                         std::unique_ptr<arrow::ArrayBuilder> rows)
    : types_(std::move(types)), schema_(std::move(schema)), rows_(std::move(rows)) {}

AvroDecoder::~AvroDecoder() = default;

Status AvroDecoder::Append(AvroInput& input) {
  size_before_datum_ = size_;
  Status status = Decode(types_->row(), input, *rows_);
  if (status.ok() || !input.ok()) status = Check(input);
  if (!status.ok()) {
    rows_->Reset();
    size_ = 0;
  }
  return status;
}

Result<BatchPtr> AvroDecoder::Finish() {
  size_ = 0;
  std::shared_ptr<arrow::ArrayData> rows;
  HR_TRY(FromArrow(rows_->FinishInternal(&rows)));
  Retype(*rows, arrow::struct_(schema_->fields()));
  return arrow::RecordBatch::Make(schema_, rows->length, rows->child_data);
}

Status AvroDecoder::Check(const AvroInput& input) const {
  if (!input.ok()) return Failed("its bytes do not follow the schema");
  if (size_ - size_before_datum_ <= kMaxDatumBytes) return {};
  return Failed("it is over the limit of {} MiB", kMaxDatumBytes >> 20);
}

template <typename DecodeItem>
Status AvroDecoder::ForEachItem(AvroInput& input, const DecodeItem& decode) {
  while (uint64_t count = input.ItemCount()) {
    // Fails at once on a count that would fail in the end.
    if (count > kMaxDatumBytes / kValueBytes) size_ += kMaxDatumBytes + 1;
    for (; count > 0; --count) {
      HR_TRY(Check(input));
      HR_TRY(decode());
    }
  }
  return {};
}

Status AvroDecoder::Decode(const AvroType& type, AvroInput& input, arrow::ArrayBuilder& builder) {
  size_ += kValueBytes;
  switch (type.kind) {
    case Kind::kNull:
      return AppendNull(builder);
    case Kind::kOptional:
      return Decode(*type.children[input.Choice(type.children.size())], input, builder);
    case Kind::kRecord:
      for (size_t i = 0; i < type.children.size(); ++i) {
        HR_TRY(Decode(*type.children[i], input, *builder.child(static_cast<int>(i))));
      }
      return AppendTo<arrow::StructBuilder>(builder, true);
    case Kind::kArray: {
      auto& list = static_cast<arrow::ListBuilder&>(builder);
      HR_TRY(FromArrow(list.Append()));
      return ForEachItem(input,
                         [&] { return Decode(*type.children[0], input, *list.value_builder()); });
    }
    case Kind::kMap: {
      auto& map = static_cast<arrow::MapBuilder&>(builder);
      HR_TRY(FromArrow(map.Append()));
      return ForEachItem(input, [&] {
        HR_TRY(Decode(*type.children[0], input, *map.key_builder()));
        return Decode(*type.children[1], input, *map.item_builder());
      });
    }
    case Kind::kUnion:
    case Kind::kRecursion:
      json_.clear();
      HR_TRY(DecodeAsJson(type, input, 0));
      return json_ == "null" ? AppendNull(builder) : AppendTo<arrow::BinaryBuilder>(builder, json_);
    default:
      return DecodeScalar(type, input, builder);
  }
}

/// Arrow would give the fields of a null struct empty values instead of nulls.
Status AvroDecoder::AppendNull(arrow::ArrayBuilder& builder) {
  auto* record =
      builder.num_children() > 0 ? dynamic_cast<arrow::StructBuilder*>(&builder) : nullptr;
  if (record == nullptr) return FromArrow(builder.AppendNull());
  size_ += kValueBytes * record->num_fields();
  for (int i = 0; i < record->num_fields(); ++i) HR_TRY(AppendNull(*record->field_builder(i)));
  return FromArrow(record->Append(false));
}

Status AvroDecoder::DecodeScalar(const AvroType& type, AvroInput& input,
                                 arrow::ArrayBuilder& builder) {
  const auto bytes = [&] {
    return type.fixed_size ? input.Fixed(*type.fixed_size) : input.Bytes();
  };
  const auto append_text = [&](std::string_view text) {
    size_ += text.size();
    return AppendTo<arrow::BinaryBuilder>(builder, text);
  };
  const arrow::Type::type id = type.column->id();
  switch (type.kind) {
    case Kind::kBoolean:
      return AppendTo<arrow::BooleanBuilder>(builder, input.LittleEndian<uint8_t>() != 0);
    case Kind::kInt:
      return id == arrow::Type::DATE32 ? AppendTo<arrow::Date32Builder>(builder, input.Int())
                                       : AppendTo<arrow::Int32Builder>(builder, input.Int());
    case Kind::kLong:
      return AppendLong(builder, id, input.Long());
    case Kind::kTimeMillis:
      return AppendLong(builder, id, int64_t{input.Int()} * 1000);
    case Kind::kDurationPart:
      return AppendLong(builder, id, input.LittleEndian<uint32_t>());
    case Kind::kFloat:
      return AppendTo<arrow::FloatBuilder>(builder, input.LittleEndian<float>());
    case Kind::kDouble:
      return AppendTo<arrow::DoubleBuilder>(builder, input.LittleEndian<double>());
    case Kind::kEnum: {
      const size_t symbol = input.Choice(type.names.size());
      return input.ok() ? append_text(type.names[symbol]) : Check(input);
    }
    case Kind::kDecimal: {
      HR_ASSIGN(const auto unscaled, ParseUnscaled<arrow::Decimal128>(bytes()));
      return AppendTo<arrow::Decimal128Builder>(builder, unscaled);
    }
    case Kind::kDecimalText: {
      HR_ASSIGN(const auto unscaled, ParseUnscaled<arrow::Decimal256>(bytes()));
      return append_text(SpellDecimal(unscaled, type.scale));
    }
    case Kind::kUuid:
      return append_text(SpellUuid(bytes()));
    default:
      return append_text(bytes());
  }
}

Status AvroDecoder::DecodeAsJson(const AvroType& type, AvroInput& input, int depth) {
  if (depth > kMaxNesting) return NestedTooDeeply();
  size_ += kValueBytes;
  HR_TRY(Check(input));
  const auto close = [&](char bracket) {
    if (json_.ends_with(',')) json_.pop_back();
    json_ += bracket;
  };
  const auto item = [&](const AvroType& child) -> Status {
    HR_TRY(DecodeAsJson(child, input, depth + 1));
    json_ += ',';
    return {};
  };
  switch (type.kind) {
    case Kind::kNull:
      json_ += "null";
      return {};
    case Kind::kOptional:
    case Kind::kUnion:
      return DecodeAsJson(*type.children[input.Choice(type.children.size())], input, depth);
    case Kind::kRecursion:
      return DecodeAsJson(*type.children[0], input, depth);
    case Kind::kRecord:
      json_ += '{';
      for (size_t i = 0; i < type.children.size(); ++i) {
        size_ += type.names[i].size();
        json_.append(Dump(type.names[i])) += ':';
        HR_TRY(item(*type.children[i]));
      }
      close('}');
      return {};
    case Kind::kArray:
      json_ += '[';
      HR_TRY(ForEachItem(input, [&] { return item(*type.children[0]); }));
      close(']');
      return {};
    case Kind::kMap: {
      const auto entry = [&] {
        HR_TRY(DecodeScalarAsJson(*type.children[0], input));
        json_ += ':';
        return item(*type.children[1]);
      };
      json_ += '{';
      HR_TRY(ForEachItem(input, entry));
      close('}');
      return {};
    }
    default:
      return DecodeScalarAsJson(type, input);
  }
}

Status AvroDecoder::DecodeScalarAsJson(const AvroType& type, AvroInput& input) {
  std::unique_ptr<arrow::ArrayBuilder>& builder = scratch_[&type];
  if (!builder) {
    HR_ASSIGN(builder, FromArrow(arrow::MakeBuilder(BuildableType(type.column))));
  }
  HR_TRY(DecodeScalar(type, input, *builder));
  HR_ASSIGN(const ArrayPtr value, FromArrow(builder->Finish()));
  HR_TRY(FromArrow(value->ValidateFull()));
  AppendJson(*value, 0, json_);
  return {};
}

}  // namespace headrace
