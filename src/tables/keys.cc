#include "tables/keys.h"

#include <arrow/api.h>
#include <xxhash.h>

#include <bit>

#include "core/text.h"
#include "rows/columns/column.h"
#include "rows/columns/numbers.h"
#include "rows/columns/times.h"

namespace headrace::tables {
namespace {

using arrow::Type;

/// The tail of a tag that is a hash. That of a key has its size, which is not zero.
constexpr uint32_t kHashed = 0;
constexpr uint64_t kSignBit = uint64_t{1} << 63;

void AppendUnsigned(uint64_t number, Bytes& out) { out.AppendValue(__builtin_bswap64(number)); }
void AppendSigned(int64_t number, Bytes& out) {
  AppendUnsigned(static_cast<uint64_t>(number) ^ kSignBit, out);
}

void AppendDecimal(const arrow::Decimal128& number, Bytes& out) {
  AppendSigned(number.high_bits(), out);
  AppendUnsigned(number.low_bits(), out);
}

void AppendFloat(double number, Bytes& out) {
  // Adding zero makes -0 the same key as 0.
  const auto bits = std::bit_cast<uint64_t>(number + 0.0);
  AppendUnsigned((bits & kSignBit) != 0 ? ~bits : bits | kSignBit, out);
}

/// No encoding is the start of another, so columns cannot run together.
void AppendText(std::string_view text, Bytes& out) {
  for (size_t zero = 0; (zero = text.find('\0')) != std::string_view::npos;
       text.remove_prefix(zero + 1)) {
    out.Append(text.substr(0, zero + 1));
    out.AppendValue('\xFF');
  }
  out.Append(text);
  out.AppendValue(uint16_t{0});
}

void AppendScalar(const arrow::Array& array, int64_t row, Bytes& out) {
  switch (array.type_id()) {
    case Type::STRING:
    case Type::BINARY:
      AppendText(static_cast<const arrow::BinaryArray&>(array).GetView(row), out);
      break;
    case Type::BOOL:
      out.AppendValue(static_cast<const arrow::BooleanArray&>(array).Value(row));
      break;
    case Type::FLOAT:
      AppendFloat(array.data()->GetValues<float>(1)[row], out);
      break;
    case Type::DOUBLE:
      AppendFloat(array.data()->GetValues<double>(1)[row], out);
      break;
    case Type::DECIMAL128:
      AppendDecimal(
          arrow::Decimal128(static_cast<const arrow::Decimal128Array&>(array).GetValue(row)), out);
      break;
    default:
      AppendSigned(WholeNumberAt(*array.data(), row), out);
  }
}

void AppendOrderingText(std::string_view text, Bytes& out) {
  constexpr int kScale = 9;
  text = Trim(text);
  if (text.empty()) return;
  const bool is_count = std::ranges::all_of(text, IsDigit);
  if (is_count) text.remove_prefix(std::min(text.find_first_not_of('0'), text.size() - 1));
  if (const std::optional<arrow::Decimal128> number =
          ExactDecimal(text, kMaxDecimalDigits, kScale)) {
    out.AppendValue('1');
    AppendDecimal(*number, out);
  } else if (is_count) {
    out.AppendValue('2');
    AppendUnsigned(text.size(), out);
    out.Append(text);
  } else if (const std::optional<Moment> moment = ParseMoment(text, DateOrder::kUnknown)) {
    out.AppendValue('3');
    AppendSigned((moment->days * kSecondsPerDay) + (moment->nanos_of_day / kNanosPerSecond) -
                     moment->offset.value_or(0),
                 out);
    AppendSigned(moment->nanos_of_day % kNanosPerSecond, out);
  } else {
    // Before the others, so that a stray "n/a" does not hold its key for ever.
    out.AppendValue('0');
    out.Append(text);
  }
}

template <typename AppendRow>
EncodedValues Encode(int64_t rows, const AppendRow& append) {
  Bytes bytes;
  Bytes offsets;
  offsets.AppendValue(0);
  for (int64_t row = 0; row < rows; ++row) {
    append(row, bytes);
    offsets.AppendValue(static_cast<int32_t>(bytes.size()));
  }
  return EncodedValues(std::make_shared<arrow::BinaryArray>(rows, offsets.Take(), bytes.Take()));
}

}  // namespace

int64_t WholeNumberAt(const arrow::ArrayData& data, int64_t index) {
  switch (data.type->id()) {
    case Type::INT8:
      return data.GetValues<int8_t>(1)[index];
    case Type::INT16:
      return data.GetValues<int16_t>(1)[index];
    case Type::INT32:
    case Type::DATE32:
      return data.GetValues<int32_t>(1)[index];
    default:
      return data.GetValues<int64_t>(1)[index];
  }
}

EncodedValues EncodeKeys(const arrow::ArrayVector& columns, int64_t rows) {
  return Encode(rows, [&](int64_t row, Bytes& out) {
    for (const ArrayPtr& column : columns) {
      const bool has_value = column->IsValid(row);
      out.AppendValue(has_value);
      if (has_value) AppendScalar(*column, row, out);
    }
  });
}

EncodedValues EncodeOrders(const ArrayPtr& column, int64_t rows) {
  return Encode(rows, [&](int64_t row, Bytes& out) {
    if (!column || column->IsNull(row)) return;
    if (column->type_id() == Type::STRING) {
      AppendOrderingText(static_cast<const arrow::StringArray&>(*column).GetView(row), out);
    } else {
      AppendScalar(*column, row, out);
    }
  });
}

KeyIndex::KeyIndex(EncodedValues keys, size_t rows)
    : keys_(std::move(keys)), entries_(std::bit_ceil((2 * rows) + 1)) {}

KeyIndex::Tag KeyIndex::TagOf(std::string_view key) {
  Tag tag;
  if (key.size() < sizeof tag.head || key.size() >= sizeof tag.head + sizeof tag.tail)
    return {XXH3_64bits(key.data(), key.size()), kHashed};
  std::memcpy(&tag.head, key.data(), sizeof tag.head);
  std::memcpy(&tag.tail, key.data() + key.size() - sizeof tag.tail, sizeof tag.tail);
  // The lowest byte is in the head too.
  tag.tail = (tag.tail & ~uint32_t{0xFF}) | key.size();
  return tag;
}

size_t KeyIndex::Home(Tag tag) const {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const __uint128_t mixed = static_cast<__uint128_t>(tag.head ^ (tag.tail * kOdd)) * kOdd;
  return (static_cast<uint64_t>(mixed >> 64) ^ (static_cast<uint64_t>(mixed) >> 32)) &
         (entries_.size() - 1);
}

size_t KeyIndex::Probe(std::string_view key, Tag tag) const {
  for (size_t at = Home(tag);; at = (at + 1) & (entries_.size() - 1)) {
    const Entry& entry = entries_[at];
    if (entry.row == kAbsent) return at;
    if (entry.head == tag.head && entry.tail == tag.tail &&
        (tag.tail != kHashed || keys_[entry.row] == key))
      return at;
  }
}

void KeyIndex::Prefetch(const EncodedValues& keys, int64_t row) const {
  constexpr int64_t kAhead = 16;
  if (row + kAhead < keys.size()) __builtin_prefetch(&entries_[Home(TagOf(keys[row + kAhead]))]);
}

uint32_t& KeyIndex::Slot(std::string_view key) {
  const Tag tag = TagOf(key);
  Entry& entry = entries_[Probe(key, tag)];
  entry.head = tag.head;
  entry.tail = tag.tail;
  return entry.row;
}

uint32_t KeyIndex::Find(std::string_view key) const { return entries_[Probe(key, TagOf(key))].row; }

}  // namespace headrace::tables
