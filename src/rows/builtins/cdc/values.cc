#include "rows/builtins/cdc/values.h"

#include <sodium.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iterator>
#include <span>

#include "core/text.h"
#include "formats/json_scanner.h"

namespace headrace {
namespace {

constexpr size_t kMaxDecimalBytes = 512;
constexpr int64_t kMaxScale = 16383;
constexpr int64_t kSecondsPerDay = 86400;
/// 0001-01-01 and 9999-12-31.
constexpr int64_t kFirstDay = -719162;
constexpr int64_t kLastDay = 2932896;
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

int64_t TicksPerSecond(int64_t scale) {
  return scale == 3 ? 1'000 : scale == 6 ? 1'000'000 : 1'000'000'000;
}

bool AppendDate(int64_t days, std::string& out) {
  if (days < kFirstDay || days > kLastDay) return false;
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  fmt::format_to(std::back_inserter(out), "{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  return true;
}

/// MySQL's times can be negative, and longer than a day.
void AppendTime(int64_t ticks, int64_t scale, std::string& out) {
  const int64_t seconds = std::abs(ticks / TicksPerSecond(scale));
  fmt::format_to(std::back_inserter(out), "{}{:02}:{:02}:{:02}.{:0{}}", ticks < 0 ? "-" : "",
                 seconds / 3600, seconds / 60 % 60, seconds % 60,
                 std::abs(ticks % TicksPerSecond(scale)), scale);
}

bool AppendTimestamp(int64_t ticks, int64_t scale, std::string& out) {
  if (ticks == kInfinity || ticks == kMinusInfinity) {
    out += ticks < 0 ? "-infinity" : "infinity";
    return true;
  }
  const int64_t day = kSecondsPerDay * TicksPerSecond(scale);
  const int64_t rest = ticks % day;
  if (!AppendDate(ticks / day - (rest < 0 ? 1 : 0), out)) return false;
  AppendTime(rest < 0 ? rest + day : rest, scale, out += 'T');
  return true;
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

bool IsNumber(std::string_view text) {
  thread_local JsonScanner scanner;
  return !text.empty() && IsDigit(text.back()) &&
         scanner.ScanCopy(text) == JsonScanner::Outcome::kValid;
}

/// False if `wrapper` is not one that has a plain form.
bool AppendUnwrapped(JsonView wrapper, std::string& out) {
  const std::vector<JsonView::Member> members = wrapper.Members();
  const auto& [key, value] = members.front();
  if (members.size() > (key == "$binary" ? 2 : 1)) return false;
  if (key == "$oid" || key == "$uuid" || key == "$binary") {
    out += value["base64"].exists() ? value["base64"].text() : value.text();
  } else if (key.starts_with("$number")) {
    out += IsNumber(value.unquoted()) ? value.unquoted() : value.text();  // NaN stays text.
  } else if (key == "$date" && value.is_string()) {
    out += value.text();
  } else if (key == "$date") {
    const auto milliseconds = (value.is_object() ? value["$numberLong"] : value).Integer();
    std::string text;
    if (!milliseconds || !AppendTimestamp(*milliseconds, 3, text)) return false;
    out.append("\"").append(text).append("Z\"");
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
  struct Encoding {
    std::string_view name;
    Kind kind;
    int64_t scale = 0;
  };
  static constexpr auto kEncodings = std::to_array<Encoding>({
      {"org.apache.kafka.connect.data.Decimal", Kind::kDecimal},
      {"org.apache.kafka.connect.data.Date", Kind::kDate},
      {"org.apache.kafka.connect.data.Time", Kind::kTime, 3},
      {"org.apache.kafka.connect.data.Timestamp", Kind::kTimestamp, 3},
      {"io.debezium.data.VariableScaleDecimal", Kind::kVariableDecimal},
      {"io.debezium.time.Date", Kind::kDate},
      {"io.debezium.time.Time", Kind::kTime, 3},
      {"io.debezium.time.MicroTime", Kind::kTime, 6},
      {"io.debezium.time.NanoTime", Kind::kTime, 9},
      {"io.debezium.time.Timestamp", Kind::kTimestamp, 3},
      {"io.debezium.time.MicroTimestamp", Kind::kTimestamp, 6},
      {"io.debezium.time.NanoTimestamp", Kind::kTimestamp, 9},
  });
  const auto* encoding = std::ranges::find(kEncodings, schema["name"].unquoted(), &Encoding::name);
  if (encoding != kEncodings.end()) {
    kind_ = encoding->kind;
    scale_ = kind_ == Kind::kDecimal ? schema["parameters"]["scale"].Integer().value_or(INT64_MAX)
                                     : encoding->scale;
    return;
  }
  const auto add = [&](JsonView inner, Kind kind) {
    if (!inner.is_object()) return;
    if (ConnectSchema child(inner); !child.is_plain()) {
      kind_ = kind;
      children_.push_back(std::move(child));
    }
  };
  for (const JsonView::Member& field : schema["fields"].Members()) add(field.value, Kind::kStruct);
  add(schema["items"], Kind::kCollection);
  // Other maps are written as lists of pairs.
  if (schema["keys"]["type"].unquoted() == "string") add(schema["values"], Kind::kCollection);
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
  if (!ticks) return Failed("is not the encoded date or time that its schema declares");
  out += '"';
  if (kind_ == Kind::kTime) {
    AppendTime(*ticks, scale_, out);
  } else if (!(kind_ == Kind::kDate ? AppendDate(*ticks, out)
                                    : AppendTimestamp(*ticks, scale_, out))) {
    return Failed("is outside the years 1 to 9999");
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
