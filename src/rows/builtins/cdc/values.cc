#include "rows/builtins/cdc/values.h"

#include <arrow/type.h>
#include <sodium.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/text.h"
#include "rows/columns/numbers.h"
#include "rows/columns/times.h"

namespace headrace {
namespace {

constexpr size_t kMaxDecimalBytes = 512;
constexpr int64_t kMaxScale = 16383;
/// For numbers of no fixed scale: it leaves room for any 64-bit integer.
constexpr int kVariableScale = 18;
constexpr int64_t kMillis = 1'000;
constexpr int64_t kMicros = 1'000'000;
/// What PostgreSQL's driver makes of infinite timestamps, in any unit.
constexpr int64_t kInfinity = 9223372036825200000;
constexpr int64_t kMinusInfinity = -9223372036832400000;

/// The digits of a big-endian number, lowest first. Leaves `number` zero.
std::string ReversedDigits(std::span<unsigned char> number) {
  std::string digits;
  while (!number.empty()) {
    unsigned remainder = 0;
    for (unsigned char& byte : number) {
      remainder = remainder << 8 | byte;
      byte = remainder / 10;
      remainder %= 10;
    }
    digits += static_cast<char>('0' + remainder);
    while (!number.empty() && number.front() == 0) number = number.subspan(1);
  }
  return digits;
}

/// `encoded` is the base64 of the unscaled value in two's complement.
bool AppendDecimal(JsonView encoded, int64_t scale, std::string& out) {
  const std::string_view base64 = encoded.unquoted();
  std::array<unsigned char, kMaxDecimalBytes> bytes;
  size_t size = 0;
  if (!encoded.is_string() || scale < -kMaxScale || scale > kMaxScale ||
      sodium_base642bin(bytes.data(), bytes.size(), base64.data(), base64.size(), nullptr, &size,
                        nullptr, sodium_base64_VARIANT_ORIGINAL) != 0 ||
      size == 0) {
    return false;
  }
  if (bytes[0] >= 0x80) {
    out += '-';
    unsigned carry = 1;
    for (size_t i = size; i-- > 0; carry >>= 8) {
      carry += 0xFFU ^ bytes[i];
      bytes[i] = carry & 0xFF;
    }
  }
  std::string digits = ReversedDigits({bytes.data(), size});
  if (scale > 0) {
    digits.resize(std::max<size_t>(digits.size(), scale + 1), '0');
    digits.insert(scale, 1, '.');
  } else if (digits != "0") {
    digits.insert(0, -scale, '0');
  }
  out.append(digits.rbegin(), digits.rend());
  return true;
}

/// Null if it has too many digits for a column.
TypePtr DecimalType(int64_t precision, int64_t scale) {
  if (scale < -kMaxDecimalDigits || precision < 1 || precision > kMaxDecimalDigits) return nullptr;
  // Oracle's scale can be negative, or above the precision.
  const int64_t digits = scale < 0 ? precision - scale : std::max(precision, scale);
  if (digits > kMaxDecimalDigits) return nullptr;
  return arrow::decimal128(static_cast<int>(digits), static_cast<int>(std::max<int64_t>(scale, 0)));
}

/// Numbers get the widest type, so that a column that is widened at the source still fits.
TypePtr PrimitiveType(JsonView schema) {
  if (schema["name"].unquoted() == "io.debezium.time.ZonedTimestamp") {
    return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  }
  const std::string_view name = schema["type"].unquoted();
  if (name.starts_with("int")) return arrow::int64();
  if (name.starts_with("float") || name == "double") return arrow::float64();
  if (name == "boolean") return arrow::boolean();
  if (name == "bytes") return arrow::binary();
  return name == "string" ? arrow::utf8() : nullptr;
}

/// Writes an object or an array with each value as `append` writes it.
template <typename Append>
void AppendEach(JsonView container, std::string& out, const Append& append) {
  out += container.text().front();
  for (const JsonView::Member& member : container.Members()) {
    if (container.is_object()) {
      AppendKey(member.key, out);
    } else if (!out.ends_with('[')) {
      out += ',';
    }
    append(member);
  }
  out += container.text().back();
}

/// False if `wrapper` is not one that has a plain form.
bool AppendUnwrapped(JsonView wrapper, std::string& out) {
  const std::vector<JsonView::Member> members = wrapper.Members();
  const auto& [key, value] = members.front();
  if (members.size() > (key == "$binary" ? 2 : 1)) return false;
  if (key == "$oid" || key == "$uuid" || key == "$binary") {
    out += value["base64"].exists() ? value["base64"].text() : value.text();
  } else if (key.starts_with("$number")) {
    out += IsJsonNumber(value.unquoted()) ? value.unquoted() : value.text();  // NaN stays text.
  } else if (key == "$date" && value.is_string()) {
    out += value.text();
  } else if (key == "$date") {
    const auto milliseconds = (value.is_object() ? value["$numberLong"] : value).Integer();
    if (!milliseconds) return false;
    AppendTimestamp(*milliseconds, kMillis, out += '"');
    out += "Z\"";
  } else {
    return false;
  }
  return true;
}

}  // namespace

ConnectSchema ConnectSchema::OfRows(JsonView envelope) {
  for (const JsonView::Member& field : envelope["fields"].Members()) {
    const std::string_view name = field.value["field"].unquoted();
    if (name == "before" || name == "after") return ConnectSchema(field.value);
  }
  return ConnectSchema(JsonView());
}

ConnectSchema::ConnectSchema(JsonView schema) : field_(schema["field"].unquoted()) {
  if (ReadEncoding(schema)) return;
  const auto add = [&](JsonView inner, Kind kind) {
    ConnectSchema child(inner);
    TypePtr type = child.type_;
    if (!child.is_plain()) {
      kind_ = kind;
      children_.push_back(std::move(child));
    }
    return type;
  };
  arrow::FieldVector fields;
  for (const JsonView::Member& field : schema["fields"].Members()) {
    const TypePtr type = add(field.value, Kind::kStruct);
    if (type) fields.push_back(arrow::field(field.value["field"].Unescaped().value_or(""), type));
  }
  if (!fields.empty()) {
    type_ = arrow::struct_(fields);
  } else if (schema["items"].is_object()) {
    if (const TypePtr item = add(schema["items"], Kind::kCollection)) type_ = arrow::list(item);
  } else if (schema["keys"]["type"].unquoted() == "string") {  // Others are lists of pairs.
    const TypePtr value = add(schema["values"], Kind::kCollection);
    if (value) type_ = arrow::map(arrow::utf8(), value);
  } else {
    type_ = PrimitiveType(schema);
  }
}

bool ConnectSchema::ReadEncoding(JsonView schema) {
  struct Encoding {
    std::string_view name;
    Kind kind;
    int64_t ticks_per_second = 1;
  };
  static constexpr auto kEncodings = std::to_array<Encoding>({
      {"org.apache.kafka.connect.data.Decimal", Kind::kDecimal},
      {"org.apache.kafka.connect.data.Date", Kind::kDate},
      {"org.apache.kafka.connect.data.Time", Kind::kTime, kMillis},
      {"org.apache.kafka.connect.data.Timestamp", Kind::kTimestamp, kMillis},
      {"io.debezium.data.VariableScaleDecimal", Kind::kVariableDecimal},
      {"io.debezium.time.Date", Kind::kDate},
      {"io.debezium.time.Time", Kind::kTime, kMillis},
      {"io.debezium.time.MicroTime", Kind::kTime, kMicros},
      {"io.debezium.time.NanoTime", Kind::kTime, kNanosPerSecond},
      {"io.debezium.time.Timestamp", Kind::kTimestamp, kMillis},
      {"io.debezium.time.MicroTimestamp", Kind::kTimestamp, kMicros},
      {"io.debezium.time.NanoTimestamp", Kind::kTimestamp, kNanosPerSecond},
  });
  const auto* encoding = std::ranges::find(kEncodings, schema["name"].unquoted(), &Encoding::name);
  if (encoding == kEncodings.end()) return false;
  kind_ = encoding->kind;
  ticks_per_second_ = encoding->ticks_per_second;
  const auto unit = ticks_per_second_ > kMicros ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO;
  if (kind_ == Kind::kDecimal) {
    const JsonView parameters = schema["parameters"];
    scale_ = parameters["scale"].Integer().value_or(INT64_MAX);
    type_ = DecimalType(
        parameters["connect.decimal.precision"].Integer().value_or(kMaxDecimalDigits), scale_);
  } else if (kind_ == Kind::kVariableDecimal) {
    type_ = DecimalType(kMaxDecimalDigits, kVariableScale);
  } else if (kind_ == Kind::kDate) {
    type_ = arrow::date32();
  } else {
    type_ = kind_ == Kind::kTime ? arrow::time64(unit) : arrow::timestamp(unit);
  }
  return true;
}

Status ConnectSchema::AppendDecoded(JsonView value, std::string& out) const {
  // With `decimal.format=numeric` a decimal is a number already.
  if (is_plain() || !value.has_value() || (kind_ == Kind::kDecimal && !value.is_string())) {
    out += value.text();
    return {};
  }
  if (kind_ == Kind::kStruct || kind_ == Kind::kCollection) return AppendMembers(value, out);
  if (kind_ == Kind::kDecimal || kind_ == Kind::kVariableDecimal) {
    const bool is_decoded =
        kind_ == Kind::kDecimal
            ? AppendDecimal(value, scale_, out)
            : AppendDecimal(value["value"], value["scale"].Integer().value_or(INT64_MAX), out);
    return is_decoded ? Status() : Failed("is not the encoded decimal that its schema declares");
  }
  const std::optional<int64_t> ticks = value.Integer();
  if (!ticks || (kind_ == Kind::kDate && *ticks != static_cast<int32_t>(*ticks))) {
    return Failed("is not the encoded date or time that its schema declares");
  }
  out += '"';
  if (kind_ == Kind::kDate) {
    AppendDate(*ticks, out);
  } else if (kind_ == Kind::kTime) {
    AppendTimeOfDay(*ticks, ticks_per_second_, out);
  } else if (*ticks == kInfinity || *ticks == kMinusInfinity) {
    out += *ticks < 0 ? "-infinity" : "infinity";
  } else {
    AppendTimestamp(*ticks, ticks_per_second_, out);
  }
  out += '"';
  return {};
}

Status ConnectSchema::AppendMembers(JsonView value, std::string& out) const {
  if (!value.is_object() && !value.is_array())
    return Failed("is not nested as its schema declares");
  Status status;
  AppendEach(value, out, [&](const JsonView::Member& member) {
    const bool is_struct = kind_ == Kind::kStruct;
    const auto child = is_struct ? std::ranges::find(children_, member.key, &ConnectSchema::field_)
                                 : children_.begin();
    if (child == children_.end()) {
      out += member.value.text();
    } else if (const Status decoded = child->AppendDecoded(member.value, out); !decoded.ok()) {
      status = is_struct ? Failed("`{}` {}", member.key, decoded.error().message) : decoded;
    }
  });
  return status;
}

void AppendPlainMongo(JsonView value, std::string& out) {
  if (value.is_string() || value.text().find("{\"$") == std::string_view::npos) {
    out += value.text();
  } else if (!value.text().starts_with("{\"$") || !AppendUnwrapped(value, out)) {
    AppendEach(value, out, [&](const auto& member) { AppendPlainMongo(member.value, out); });
  }
}

}  // namespace headrace
