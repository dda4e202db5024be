#include "rows/formats/parquet_values.h"

#include <arrow/api.h>
#include <parquet/encoding.h>
#include <parquet/schema.h>

#include <bit>
#include <cmath>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace headrace {
namespace {

using arrow::Type;
using Text = std::string_view;

constexpr size_t kPageBytes = size_t{1} << 20;
constexpr size_t kDictionaryBytes = size_t{1} << 20;
/// A dictionary is given up at once if nearly all of a column's first values differ.
constexpr size_t kSampleValues = 4096;
constexpr size_t kFewestSampled = 100;

template <typename Word>
uint64_t BigEndianAt(Text text, size_t at) {
  Word word = 0;
  std::memcpy(&word, text.data() + at, sizeof word);
  return __builtin_bswap64(word);
}

/// The first `size` bytes, which are at least a word, a word at a time. The last two may overlap.
template <typename Word>
bool IsLessByWords(Text a, Text b, size_t size) {
  const size_t last = size - sizeof(Word);
  for (size_t at = 0;; at = std::min(at + sizeof(Word), last)) {
    const uint64_t left = BigEndianAt<Word>(a, at);
    const uint64_t right = BigEndianAt<Word>(b, at);
    if (left != right) return left < right;
    if (at == last) return a.size() < b.size();
  }
}

/// For the short texts that most are, this is quicker than a call.
bool IsLessText(Text a, Text b) {
  const size_t size = std::min(a.size(), b.size());
  if (size >= sizeof(uint64_t)) return IsLessByWords<uint64_t>(a, b, size);
  return size >= sizeof(uint32_t) ? IsLessByWords<uint32_t>(a, b, size) : a < b;
}

void AppendVarint(uint64_t number, Bytes& out) {
  for (; number >= 0x80; number >>= 7) out.AppendValue(static_cast<uint8_t>(number | 0x80));
  out.AppendValue(static_cast<uint8_t>(number));
}

/// Lowest bit first, padded to a whole group of eight.
template <typename Number>
void AppendPacked(std::span<const Number> numbers, int bits, Bytes& out) {
  const size_t bytes = (numbers.size() + 7) / 8 * bits;
  char* at = out.Extend(bytes);
  char* const end = at + bytes;
  uint64_t pending = 0;
  int used = 0;
  for (const Number number : numbers) {
    pending |= static_cast<uint64_t>(number) << used;
    used += bits;
    if (used < 32) continue;
    std::memcpy(std::exchange(at, at + 4), &pending, 4);
    pending >>= 32;
    used -= 32;
  }
  for (; at != end; pending >>= 8) *at++ = static_cast<char>(pending);
}

/// Collects the values that `slots` has in a leaf, as the column's physical type.
template <typename Value>
class Gatherer {
 public:
  explicit Gatherer(int fixed_length) : fixed_length_(fixed_length) {}

  std::span<const Value> Gather(const arrow::ArrayData& data, int64_t offset,
                                const LevelSlots& slots) {
    const size_t count = slots.positions.size();
    if (values_.size() < count) values_.resize(count);
    const auto each = [&](const auto& value_at) {
      std::ranges::transform(slots.positions, values_.begin(), value_at);
    };
    if (count == 0) return {};
    if constexpr (std::is_same_v<Value, Text>) {
      GatherTexts(data, offset, count, each);
    } else {
      const auto from = [&]<typename Stored>(Stored) {
        each([stored = data.GetValues<Stored>(1, offset)](uint32_t i) {
          return static_cast<Value>(+stored[i]);
        });
      };
      switch (data.type->id()) {
        case Type::BOOL:
          each([&](uint32_t i) {
            return arrow::bit_util::GetBit(data.buffers[1]->data(), offset + i);
          });
          break;
        case Type::INT8:  // NOLINT(bugprone-branch-clone): they differ in type.
          from(int8_t());
          break;
        case Type::UINT8:
          from(uint8_t());
          break;
        case Type::INT16:
          from(int16_t());
          break;
        case Type::UINT16:
          from(uint16_t());
          break;
        case Type::DECIMAL128:
          each([low = data.GetValues<int64_t>(1, 2 * offset)](uint32_t i) {
            return static_cast<Value>(low[size_t{2} * i]);
          });
          break;
        default:
          from(Value());
      }
    }
    return std::span(values_).first(count);
  }

 private:
  template <typename Each>
  void GatherTexts(const arrow::ArrayData& data, int64_t offset, size_t count, const Each& each) {
    if (data.type->id() == Type::DECIMAL128) {
      big_endian_.resize(count * fixed_length_);
      char* next = big_endian_.data();
      each([&](uint32_t i) {
        const char* number = data.GetValues<char>(1, (offset + i) * sizeof(arrow::Decimal128));
        std::reverse_copy(number, number + fixed_length_, next);
        return Text(std::exchange(next, next + fixed_length_), fixed_length_);
      });
      return;
    }
    const bool is_coded = data.type->id() == Type::DICTIONARY;
    const arrow::ArrayData& texts = is_coded ? *data.dictionary : data;
    const auto text_at = [ends = texts.GetValues<int32_t>(1, is_coded ? texts.offset : offset),
                          bytes = texts.GetValues<char>(2, 0)](int64_t i) {
      return Text(bytes + ends[i], ends[i + 1] - ends[i]);
    };
    if (!is_coded) return each(text_at);
    each([&, codes = data.GetValues<uint8_t>(1, offset)](uint32_t i) { return text_at(codes[i]); });
  }

  size_t fixed_length_;
  std::vector<Value> values_;
  std::string big_endian_;
};

/// `Value` orders as the column does. Booleans are bytes until they are packed.
template <typename Value>
class TypedEncoder final : public ValueEncoder {
  static constexpr bool kIsText = std::is_same_v<Value, Text>;

 public:
  TypedEncoder(const parquet::ColumnDescriptor& column, bool is_for_table)
      : has_lengths_(column.physical_type() == parquet::Type::BYTE_ARRAY),
        is_boolean_(column.physical_type() == parquet::Type::BOOLEAN),
        is_for_table_(is_for_table),
        may_use_deltas_(!is_for_table && std::is_integral_v<Value> && !is_boolean_),
        gatherer_(column.type_length()),
        is_varied_(is_boolean_),
        is_plain_(is_boolean_) {}

  void Add(const arrow::ArrayData& data, int64_t offset, const LevelSlots& slots) override {
    std::span<const Value> values = gatherer_.Gather(data, offset, slots);
    if (!is_plain_ && sampled_ < kSampleValues) {
      const size_t count = std::min(values.size(), kSampleValues - sampled_);
      AddCoded(values.first(count));
      values = values.subspan(count);
      sampled_ += count;
      if (sampled_ == kSampleValues) Judge();
    }
    if (is_plain_) {
      AddPlain(values);
    } else if (data.dictionary && data.dictionary->length == 1 && !values.empty()) {
      AddCoded(values.first(1));
      codes_.resize(codes_.size() + values.size() - 1, uint32_t{codes_.back()});
    } else {
      AddCoded(values);
    }
  }

  bool is_page_full() const override {
    return is_plain_ ? plain_.size() >= kPageBytes : dictionary_.size() >= kDictionaryBytes;
  }

  Encoding TakePage(Bytes& page) override {
    if (!is_plain_ && sampled_ < kSampleValues) Judge();
    if (!is_plain_ && !codes_.empty()) {
      const int bits = std::max<int>(std::bit_width(entries_.size() - 1), 1);
      page.AppendValue(static_cast<uint8_t>(bits));
      AppendRuns<uint32_t>(codes_, bits, page);
      codes_.clear();
      has_coded_pages_ = true;
      is_plain_ = dictionary_.size() >= kDictionaryBytes;
      return Encoding::kDictionary;
    }
    const Text plain = plain_.view();
    plain_.Truncate(0);
    if (is_boolean_) {
      AppendPacked(std::span(reinterpret_cast<const uint8_t*>(plain.data()), plain.size()), 1,
                   page);
    } else if (may_use_deltas_ && is_varied_ && !plain.empty()) {
      AppendDeltas(plain, page);
      return Encoding::kDelta;
    } else {
      page.Append(plain);
    }
    return Encoding::kPlain;
  }

  Summary TakeSummary() override {
    Summary summary{has_coded_pages_ ? dictionary_.Take() : nullptr,
                    static_cast<int32_t>(entries_.size())};
    // Readers that order NaN last would skip it by the bounds. Tables' readers need them
    // regardless.
    if (has_bounds_ && (!has_nan_ || is_for_table_))
      summary.bounds = {Spell(min_, -0.0), Spell(max_, 0.0)};
    ForgetDictionary();
    has_bounds_ = has_nan_ = has_coded_pages_ = false;
    is_plain_ = is_varied_;
    return summary;
  }

 private:
  using Bound = std::conditional_t<kIsText, std::string, Value>;
  struct Entry {
    uint64_t hash;
    uint32_t offset;
    uint32_t size;
  };

  static Text BytesOf(const Value& value) {
    if constexpr (kIsText) {
      return value;
    } else {
      return {reinterpret_cast<const char*>(&value), sizeof value};
    }
  }

  /// Parquet's rule is that a bound of zero has the sign that takes in both zeros.
  static std::string Spell(const Bound& bound, double zero) {
    if constexpr (std::is_floating_point_v<Value>) {
      if (bound == 0) return std::string(BytesOf(static_cast<Value>(zero)));
    }
    return std::string(BytesOf(bound));
  }

  static void AppendDeltas(Text plain, Bytes& page) {
    using Physical = std::conditional_t<sizeof(Value) == 4, parquet::Int32Type, parquet::Int64Type>;
    const auto encoder =
        parquet::MakeTypedEncoder<Physical>(parquet::Encoding::DELTA_BINARY_PACKED);
    encoder->Put(reinterpret_cast<const Physical::c_type*>(plain.data()),
                 static_cast<int>(plain.size() / sizeof(Value)));
    page.Append(Text(*encoder->FlushValues()));
  }

  bool IsLess(const Value& a, const Value& b) const {
    if constexpr (kIsText) {
      // A decimal of many digits is bytes too, and has its sign in the first.
      if (!has_lengths_ && (a[0] < 0) != (b[0] < 0)) return a[0] < 0;
      return IsLessText(a, b);
    } else {
      return a < b;
    }
  }

  void Widen(std::span<const Value> values) {
    if constexpr (std::is_floating_point_v<Value>) {
      has_nan_ =
          has_nan_ || std::ranges::any_of(values, [](Value value) { return std::isnan(value); });
      while (!values.empty() && std::isnan(values.front())) values = values.subspan(1);
    }
    if (values.empty()) return;
    Value low = has_bounds_ ? Value(min_) : values.front();
    Value high = has_bounds_ ? Value(max_) : values.front();
    for (const Value& value : values) {
      low = IsLess(value, low) ? value : low;
      high = IsLess(high, value) ? value : high;
    }
    min_ = Bound(low);
    max_ = Bound(high);
    has_bounds_ = true;
  }

  void AppendPlain(Text bytes, Bytes& out) const {
    if (has_lengths_) out.AppendValue(static_cast<uint32_t>(bytes.size()));
    out.Append(bytes);
  }

  void AddPlain(std::span<const Value> values) {
    Widen(values);
    if constexpr (kIsText) {
      size_t bytes = has_lengths_ ? values.size() * sizeof(uint32_t) : 0;
      for (const Text text : values) bytes += text.size();
      char* out = plain_.Extend(bytes);
      for (const Text text : values) {
        const auto size = static_cast<uint32_t>(text.size());
        if (has_lengths_) std::memcpy(std::exchange(out, out + sizeof size), &size, sizeof size);
        std::memcpy(std::exchange(out, out + size), text.data(), size);
      }
    } else {
      plain_.Append({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
    }
  }

  Text BytesOf(const Entry& entry) const {
    return {dictionary_.view().data() + entry.offset, entry.size};
  }

  /// Up to eight bytes, that tells values of one size apart: it is their mix that is looked up.
  static uint64_t Hash(Text bytes) {
    uint64_t word = 0;
    const size_t size = bytes.size();
    if (size > sizeof word) return XXH3_64bits(bytes.data(), size);
    if (size >= 4) {
      std::array<uint32_t, 2> ends{};
      std::memcpy(ends.data(), bytes.data(), 4);
      std::memcpy(&ends[1], bytes.data() + size - 4, 4);
      word = std::bit_cast<uint64_t>(ends);
    } else if (size > 0) {
      word = static_cast<uint8_t>(bytes[0]) | (static_cast<uint8_t>(bytes[size / 2]) << 8) |
             (static_cast<uint8_t>(bytes[size - 1]) << 16);
    }
    // Both steps can be undone, so no two words share a hash.
    return (word ^ (word >> 32)) * 0x9E3779B97F4A7C15;
  }

  void AddCoded(std::span<const Value> values) {
    const size_t first = codes_.size();
    codes_.resize(first + values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const Text bytes = BytesOf(values[i]);
      const uint64_t hash = Hash(bytes);
      uint32_t code = 0;
      for (size_t at = hash >> shift_; (code = table_[at]) != kFree;
           at = (at + 1) & (table_.size() - 1)) {
        const Entry& entry = entries_[code];
        if (entry.hash == hash && entry.size == bytes.size() &&
            (bytes.size() <= sizeof hash || BytesOf(entry) == bytes))
          break;
      }
      codes_[first + i] = code != kFree ? code : Insert(values[i], hash);
    }
  }

  uint32_t Insert(const Value& value, uint64_t hash) {
    Widen({&value, 1});
    const Text bytes = BytesOf(value);
    AppendPlain(bytes, dictionary_);
    entries_.push_back({hash, static_cast<uint32_t>(dictionary_.size() - bytes.size()),
                        static_cast<uint32_t>(bytes.size())});
    const bool grows = entries_.size() * 4 > table_.size();
    if (grows) {
      table_.assign(table_.size() * 4, kFree);
      shift_ -= 2;
    }
    for (size_t code = grows ? 0 : entries_.size() - 1; code < entries_.size(); ++code) {
      size_t at = entries_[code].hash >> shift_;
      while (table_[at] != kFree) at = (at + 1) & (table_.size() - 1);
      table_[at] = code;
    }
    return entries_.size() - 1;
  }

  void Judge() {
    if (has_coded_pages_ || codes_.size() < kFewestSampled ||
        entries_.size() * 4 <= codes_.size() * 3)
      return;
    for (const uint32_t code : codes_) AppendPlain(BytesOf(entries_[code]), plain_);
    codes_.clear();
    ForgetDictionary();
    is_plain_ = is_varied_ = true;
  }

  void ForgetDictionary() {
    dictionary_.Truncate(0);
    entries_.clear();
    std::ranges::fill(table_, kFree);
  }

  static constexpr uint32_t kFree = UINT32_MAX;
  static constexpr int kFirstTableBits = 6;

  bool has_lengths_;
  bool is_boolean_;
  bool is_for_table_;
  bool may_use_deltas_;
  Gatherer<Value> gatherer_;
  size_t sampled_ = 0;
  bool is_varied_;

  // The chunk in hand:
  bool is_plain_;
  bool has_coded_pages_ = false;
  Bytes dictionary_;
  std::vector<Entry> entries_;
  std::vector<uint32_t> table_ = std::vector<uint32_t>(size_t{1} << kFirstTableBits, kFree);
  int shift_ = 64 - kFirstTableBits;
  bool has_bounds_ = false;
  bool has_nan_ = false;
  Bound min_{};
  Bound max_{};

  // The page in hand:
  Bytes plain_;
  std::vector<uint32_t> codes_;
};

}  // namespace

template <typename Number>
void AppendRuns(std::span<const Number> numbers, int bits, Bytes& out) {
  // Looking only at whole blocks keeps the search for runs nearly free.
  constexpr size_t kBlock = 256;
  const auto block_at = [&](size_t start) {
    return numbers.subspan(start, std::min(kBlock, numbers.size() - start));
  };
  const auto is_run_of = [&](size_t start, Number number) {
    const std::span<const Number> block = block_at(start);
    return block[0] == number &&
           std::memcmp(block.data(), block.data() + 1, block.size_bytes() - sizeof number) == 0;
  };
  for (size_t start = 0, end = 0; start < numbers.size(); start = end) {
    const bool is_run = is_run_of(start, numbers[start]);
    do {
      end += block_at(end).size();
    } while (end < numbers.size() && is_run_of(end, numbers[is_run ? start : end]) == is_run);
    AppendVarint(is_run ? (end - start) << 1 : (((end - start + 7) / 8) << 1) | 1, out);
    if (is_run) {
      out.Append(
          {reinterpret_cast<const char*>(&numbers[start]), static_cast<size_t>(bits + 7) / 8});
    } else {
      AppendPacked(numbers.subspan(start, end - start), bits, out);
    }
  }
}

template void AppendRuns(std::span<const uint8_t>, int, Bytes&);

std::unique_ptr<ValueEncoder> ValueEncoder::Make(const parquet::ColumnDescriptor& column,
                                                 bool is_for_table) {
  const auto make = [&]<typename Value>(Value) -> std::unique_ptr<ValueEncoder> {
    return std::make_unique<TypedEncoder<Value>>(column, is_for_table);
  };
  const bool is_unsigned = column.sort_order() == parquet::SortOrder::UNSIGNED;
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return make(uint8_t());
    case parquet::Type::INT32:
      return is_unsigned ? make(uint32_t()) : make(int32_t());
    case parquet::Type::INT64:
      return is_unsigned ? make(uint64_t()) : make(int64_t());
    case parquet::Type::FLOAT:
      return make(float());
    case parquet::Type::DOUBLE:
      return make(double());
    default:
      return make(Text());
  }
}

}  // namespace headrace
