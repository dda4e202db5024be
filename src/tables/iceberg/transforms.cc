#include "tables/iceberg/transforms.h"

#include <arrow/api.h>

#include <bit>

#include "core/text.h"
#include "tables/partitions.h"

namespace headrace::tables::iceberg {
namespace {

using arrow::Type;

constexpr int64_t kMicrosPerHour = 3'600'000'000;

/// The N of `name[N]`, or 0 for another transform.
int64_t Parameter(std::string_view transform, std::string_view name) {
  if (!transform.starts_with(name) || !transform.ends_with(']') || transform[name.size()] != '[')
    return 0;
  const uint64_t number =
      ParseCount(transform.substr(name.size() + 1, transform.size() - name.size() - 2)).value_or(0);
  return number <= INT32_MAX ? static_cast<int64_t>(number) : 0;
}

int64_t FloorDivide(int64_t value, int64_t divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}

/// The 32-bit x86 variant, with a seed of 0.
uint32_t Murmur3(std::string_view bytes) {
  uint32_t hash = 0;
  for (size_t at = 0; at < bytes.size(); at += 4) {
    uint32_t word = 0;
    const bool is_whole = bytes.copy(reinterpret_cast<char*>(&word), 4, at) == 4;
    hash ^= std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
    if (is_whole) hash = (std::rotl(hash, 13) * 5) + 0xE6546B64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16);
}

int64_t NumberAt(const arrow::Array& column, int64_t row) {
  const bool is_narrow = column.type()->byte_width() == 4;
  return is_narrow ? column.data()->GetValues<int32_t>(1)[row]
                   : column.data()->GetValues<int64_t>(1)[row];
}

uint32_t HashAt(const arrow::Array& column, int64_t row) {
  if (arrow::is_binary_like(column.type_id()))
    return Murmur3(static_cast<const arrow::BinaryArray&>(column).GetView(row));
  if (column.type_id() != Type::DECIMAL128) {
    const int64_t number = NumberAt(column, row);
    return Murmur3({reinterpret_cast<const char*>(&number), sizeof number});
  }
  // Big-endian, in the fewest bytes that keep the sign.
  std::string bytes(static_cast<const arrow::Decimal128Array&>(column).GetView(row));
  while (bytes.size() > 1 &&
         bytes.back() == (static_cast<int8_t>(bytes[bytes.size() - 2]) < 0 ? '\xFF' : '\0'))
    bytes.pop_back();
  std::ranges::reverse(bytes);
  return Murmur3(bytes);
}

std::string_view FirstCharacters(std::string_view text, int64_t count) {
  for (size_t end = 0; end < text.size(); ++end) {
    if ((text[end] & 0xC0) != 0x80 && count-- == 0) return text.substr(0, end);
  }
  return text;
}

/// Since 1970.
int64_t MonthOf(int64_t day) {
  // The calendar repeats every 400 years, and chrono's years end at 32767.
  constexpr int64_t kDaysPerCycle = 146'097;
  const int64_t cycles = FloorDivide(day, kDaysPerCycle);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(day - (cycles * kDaysPerCycle)))};
  return (((cycles * 400) + static_cast<int>(date.year()) - 1970) * 12) +
         static_cast<unsigned>(date.month()) - 1;
}

template <typename Builder, typename Compute>
Result<ArrayPtr> MapRows(const arrow::Array& column, const Compute& compute) {
  Builder builder;
  for (int64_t row = 0; row < column.length(); ++row) {
    HR_TRY(FromArrow(column.IsNull(row) ? builder.AppendNull() : builder.Append(compute(row))));
  }
  return FromArrow(builder.Finish());
}

Result<ArrayPtr> Truncate(const arrow::Array& column, int64_t width) {
  if (column.type_id() == Type::STRING) {
    return MapRows<arrow::StringBuilder>(column, [&](int64_t row) {
      return FirstCharacters(static_cast<const arrow::StringArray&>(column).GetView(row), width);
    });
  }
  // It wraps around at the lowest numbers, as it does in Java.
  const auto round_down = [&](int64_t row) {
    return static_cast<int64_t>(static_cast<uint64_t>(FloorDivide(NumberAt(column, row), width)) *
                                width);
  };
  if (column.type_id() == Type::INT32) return MapRows<arrow::Int32Builder>(column, round_down);
  return MapRows<arrow::Int64Builder>(column, round_down);
}

}  // namespace

TypePtr TransformedType(std::string_view transform, const TypePtr& source) {
  if (!source) return nullptr;
  const Type::type id = source->id();
  const bool is_time = id == Type::DATE32 || id == Type::TIMESTAMP;
  const bool is_cut = id == Type::INT32 || id == Type::INT64 || id == Type::STRING;
  if (transform == kIdentity || transform == "void") return CanBeValue(*source) ? source : nullptr;
  if (transform == "day" && is_time) return arrow::date32();
  if ((transform == "year" || transform == "month") && is_time) return arrow::int32();
  if (transform == "hour" && id == Type::TIMESTAMP) return arrow::int32();
  if (Parameter(transform, "truncate") > 0 && is_cut) return source;
  const bool is_hashed = is_time || is_cut || id == Type::BINARY || id == Type::DECIMAL128;
  return Parameter(transform, "bucket") > 0 && is_hashed ? arrow::int32() : nullptr;
}

Result<ArrayPtr> ApplyTransform(std::string_view transform, const arrow::Array& column) {
  if (!TransformedType(transform, column.type())) {
    return Failed("the partition transform `{}` of {} is not supported", Printable(transform),
                  column.type()->ToString());
  }
  if (transform == "void") return FromArrow(arrow::MakeArrayOfNull(column.type(), column.length()));
  if (const int64_t width = Parameter(transform, "truncate")) return Truncate(column, width);
  if (const int64_t buckets = Parameter(transform, "bucket")) {
    return MapRows<arrow::Int32Builder>(
        column, [&](int64_t row) { return (HashAt(column, row) & INT32_MAX) % buckets; });
  }
  if (transform == "hour") {
    return MapRows<arrow::Int32Builder>(
        column, [&](int64_t row) { return FloorDivide(NumberAt(column, row), kMicrosPerHour); });
  }
  const int64_t per_day = column.type_id() == Type::DATE32 ? 1 : 24 * kMicrosPerHour;
  const auto day = [&](int64_t row) { return FloorDivide(NumberAt(column, row), per_day); };
  if (transform == "day") return MapRows<arrow::Date32Builder>(column, day);
  const int64_t months = transform == "year" ? 12 : 1;
  return MapRows<arrow::Int32Builder>(
      column, [&](int64_t row) { return FloorDivide(MonthOf(day(row)), months); });
}

}  // namespace headrace::tables::iceberg
