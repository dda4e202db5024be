#include "formats/json_scanner.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "core/limits.h"
#include "core/text.h"
#include "formats/json_number.h"

namespace headrace {
namespace {

constexpr uint32_t kNotWanted = UINT32_MAX;
/// Up to this many keys of an object are compared one by one; more go through a table.
constexpr size_t kFewKeys = 24;
constexpr size_t kBlockBytes = 32;
/// A word loaded from any byte of a bitmap has at least this many bits from the one wanted.
constexpr size_t kBitsInReach = 56;

/// Sets a bit for each byte that is a quote, a backslash or a control character, a block at a time.
/// Flipping bit 1 takes the quote to 0x20 and keeps control characters below it.
[[gnu::target("default")]] void MarkSpecials(const char* text, size_t blocks, uint32_t* bits) {
  const auto mark = [](const char* p) -> uint32_t {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(p));
    const __m128i flipped = _mm_xor_si128(bytes, _mm_set1_epi8(2));
    const __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(flipped, _mm_set1_epi8(0x20)), flipped);
    return _mm_movemask_epi8(_mm_or_si128(low, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
  };
  for (size_t i = 0; i < blocks; ++i, text += kBlockBytes)
    bits[i] = mark(text) | (mark(text + 16) << 16);
}

[[gnu::target("avx2")]] void MarkSpecials(const char* text, size_t blocks, uint32_t* bits) {
  for (size_t i = 0; i < blocks; ++i, text += kBlockBytes) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text));
    const __m256i flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(2));
    const __m256i low =
        _mm256_cmpeq_epi8(_mm256_min_epu8(flipped, _mm256_set1_epi8(0x20)), flipped);
    bits[i] = _mm256_movemask_epi8(
        _mm256_or_si256(low, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'))));
  }
}

uint64_t Load64(const char* p) {
  uint64_t word = 0;
  std::memcpy(&word, p, sizeof word);
  return word;
}

/// Reads up to 16 bytes past the key.
[[gnu::always_inline]] inline uint64_t HashKey(const char* p, size_t size) {
  static constexpr std::array<char, 32> kMask = {-1, -1, -1, -1, -1, -1, -1, -1,
                                                 -1, -1, -1, -1, -1, -1, -1, -1};
  const auto mix = [](uint64_t a, uint64_t b) {
    const __uint128_t product =
        __uint128_t{a ^ 0xa0761d6478bd642fULL} * (b ^ 0xe7037ed1a0b428dbULL);
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  uint64_t hash = 0;
  for (; size > 16; size -= 16, p += 16) hash = mix(Load64(p) ^ hash, Load64(p + 8));
  const char* mask = kMask.data() + 16 - size;
  return mix((Load64(p) & Load64(mask)) ^ hash, Load64(p + 8) & Load64(mask + 8));
}

/// The value of four hex digits, or -1.
int32_t ParseHex(const char* p) {
  uint16_t value = 0;
  return std::from_chars(p, p + 4, value, 16).ptr == p + 4 ? value : -1;
}

/// A character as JSON.stringify writes it inside a string.
std::string_view Spell(int32_t code, std::array<char, 8>& out) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  const auto byte = [](int32_t value) { return static_cast<char>(value); };
  const auto tail = [&](int shift) { return byte(0x80 | ((code >> shift) & 0x3F)); };
  if (code >= 0x10000) {
    out = {byte(0xF0 | (code >> 18)), tail(12), tail(6), tail(0)};
  } else if (code >= 0x800) {
    out = {byte(0xE0 | (code >> 12)), tail(6), tail(0)};
  } else if (code >= 0x80) {
    out = {byte(0xC0 | (code >> 6)), tail(0)};
  } else if (const size_t index = kEscaped.find(byte(code)); index != std::string_view::npos) {
    out = {'\\', "\"\\bfnrt"[index]};
  } else if (code < 0x20) {
    out = {'\\', 'u', '0', '0', byte('0' + (code >> 4)), "0123456789abcdef"[code & 15]};
  } else {
    out = {byte(code)};
  }
  return out.data();
}

const char* SkipDigits(const char* p) {
  while (IsDigit(*p)) ++p;
  return p;
}

}  // namespace

uint32_t JsonScanner::Want(uint32_t parent, std::string_view key) {
  const auto index = static_cast<uint32_t>(wanted_.size());
  const std::string padded = std::string(key) + std::string(kPadding, '\n');
  wanted_[parent].children.push_back({HashKey(padded.data(), key.size()), index});
  wanted_.push_back({std::string(key), {}});
  members_.emplace_back();
  return index;
}

JsonScanner::Outcome JsonScanner::Scan(std::string_view json) {
  ScanOnce(json);
  was_rescanned_ = outcome_ == Outcome::kValid && keys_respelt_;
  if (was_rescanned_) {
    // Keys were compared in their old spelling.
    const bool had_unusual_number = unusual_numbers_ > 0;
    first_pass_.swap(rewritten_);
    ScanOnce({first_pass_.data(), text_.size()});
    // The sign of a zero is gone by now, wherever it was.
    for (Member& member : members_) member.has_unusual_number |= had_unusual_number;
  }
  return outcome_;
}

JsonScanner::Outcome JsonScanner::ScanCopy(std::string_view json) {
  padded_copy_.assign(json).append(kPadding, '\n');
  return Scan({padded_copy_.data(), json.size()});
}

void JsonScanner::ScanOnce(std::string_view json) {
  input_ = text_ = json;
  outcome_ = Outcome::kValid;
  unusual_numbers_ = 0;
  has_long_number_ = false;
  irregular_ = keys_respelt_ = false;
  rewritten_size_ = 0;
  uncopied_ = last_respelt_ = json.begin();
  const size_t blocks = json.size() / kBlockBytes + 1;
  if (specials_.size() < blocks + 2) specials_.resize(2 * (blocks + 2));
  MarkSpecials(json.data(), blocks, specials_.data());
  later_keys_.clear();
  for (Member& member : members_) member.end = 0;

  const char* p = Value(Space(json.begin()), 0, kRoot);
  if (p == nullptr) return;
  members_[kRoot] = {0, 0, Offset(p), unusual_numbers_ > 0};
  if (p = Space(p); p != json.end()) {
    Fault(p);
  } else if (uncopied_ != json.begin()) {
    Rewrite(p, p, "\n");
    text_ = {rewritten_.data(), rewritten_size_ - 1};
  }
}

Error JsonScanner::Explain() const {
  if (outcome_ == Outcome::kTooDeep) return NestedTooDeeply();
  if (fault_offset_ >= input_.size()) return Failed("not valid JSON: the text ends too soon");
  return Failed("not valid JSON: unexpected character at byte {}", fault_offset_ + 1);
}

const char* JsonScanner::Fault(const char* p, Outcome outcome) {
  outcome_ = outcome;
  fault_offset_ = p - input_.begin();
  return nullptr;
}

void JsonScanner::Rewrite(const char* begin, const char* end, std::string_view replacement) {
  const auto kept = static_cast<size_t>(begin - uncopied_);
  const size_t size = rewritten_size_ + kept + replacement.size();
  if (size + kPadding > rewritten_.size()) rewritten_.resize(2 * (size + kPadding));
  char* out = rewritten_.data() + rewritten_size_;
  // A fixed size compiles to a few moves, and both sides are padded.
  if (kept <= kPadding) {
    std::memcpy(out, uncopied_, kPadding);
  } else {
    std::memcpy(out, uncopied_, kept);
  }
  std::ranges::copy(replacement, out + kept);
  rewritten_size_ = size;
  uncopied_ = end;
}

[[gnu::always_inline]] inline uint64_t JsonScanner::SpecialsFrom(const char* p) const {
  const auto offset = static_cast<size_t>(p - input_.data());
  return Load64(reinterpret_cast<const char*>(specials_.data()) + offset / 8) >> (offset % 8);
}

/// The newline after the text ends the search at the latest.
[[gnu::always_inline]] inline const char* JsonScanner::FindSpecial(const char* p) const {
  for (;; p += kBitsInReach) {
    if (const uint64_t found = SpecialsFrom(p); found != 0) [[likely]]
      return p + std::countr_zero(found);
  }
}

[[gnu::always_inline]] inline const char* JsonScanner::Space(const char* p) {
  if (static_cast<unsigned char>(*p) > ' ') [[likely]]
    return p;
  return DropSpace(p);
}

[[gnu::flatten]] const char* JsonScanner::DropSpace(const char* p) {
  const char* end = p;
  while (end != input_.end() && IsSpace(*end)) ++end;
  if (end != p) Rewrite(p, end, {});
  return end;
}

[[gnu::always_inline]] inline const char* JsonScanner::String(const char* p) {
  p = FindSpecial(p + 1);
  if (*p == '"') [[likely]]
    return p + 1;
  return StringRest(p);
}

const char* JsonScanner::StringRest(const char* p) {
  for (; *p != '"'; p = FindSpecial(p)) {
    if (*p != '\\') return Fault(p);
    switch (p[1]) {
      case '"':
      case '\\':
      case 'b':
      case 'f':
      case 'n':
      case 'r':
      case 't':
        p += 2;
        break;
      case '/':
        Rewrite(p, p + 1, {});
        last_respelt_ = p;
        p += 2;
        break;
      case 'u':
        p = UnicodeEscape(p);
        if (p == nullptr) return nullptr;
        break;
      default:
        return Fault(p + 1);
    }
  }
  return p + 1;
}

const char* JsonScanner::UnicodeEscape(const char* p) {
  int32_t code = ParseHex(p + 2);
  if (code < 0) return Fault(p + 1);
  const char* end = p + 6;
  if (code >= 0xD800 && code < 0xE000) {
    const int32_t low = code < 0xDC00 && end[0] == '\\' && end[1] == 'u' ? ParseHex(end + 2) : -1;
    if (low < 0xDC00 || low >= 0xE000) {
      irregular_ = true;
      return end;
    }
    code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    end += 6;
  }
  std::array<char, 8> buffer{};
  if (const std::string_view spelt = Spell(code, buffer); spelt != std::string_view(p, end)) {
    Rewrite(p, end, spelt);
    last_respelt_ = p;
  }
  return end;
}

const char* JsonScanner::Number(const char* p) {
  const char* begin = p;
  const char* digits = p + (*p == '-' ? 1 : 0);
  p = *digits == '0' ? digits + 1 : SkipDigits(digits);
  if (p == digits) return Fault(p);
  bool is_canonical = *digits != '0' || digits == begin;
  if (*p == '.') {
    const char* fraction = p + 1;
    p = SkipDigits(fraction);
    if (p == fraction) return Fault(p);
    is_canonical = p[-1] != '0' && std::memcmp(digits, "0.000000", 8) != 0;
  }
  if (*p == 'e' || *p == 'E') {
    const char* exponent = p + (p[1] == '+' || p[1] == '-' ? 2 : 1);
    p = SkipDigits(exponent);
    if (p == exponent) return Fault(p);
    is_canonical = false;
  }
  if (is_canonical && p - digits <= 15) [[likely]]
    return p;

  if (numbers_ == Numbers::kAsWritten) return p;
  NumberBuffer buffer;
  const std::string_view literal(begin, p);
  if (const auto canonical = CanonicalNumber(literal, buffer); !canonical) {
    has_long_number_ = true;
    ++unusual_numbers_;
  } else if (*canonical != literal) {
    unusual_numbers_ += *begin == '-' && *canonical == "0" ? 1 : 0;
    Rewrite(begin, p, *canonical);
  }
  return p;
}

[[gnu::always_inline]] inline const char* JsonScanner::Value(const char* p, int depth,
                                                             uint32_t wanted) {
  if (*p == '"') return String(p);
  return OtherValue(p, depth, wanted);
}

[[gnu::always_inline]] inline const char* JsonScanner::OtherValue(const char* p, int depth,
                                                                  uint32_t wanted) {
  const auto word = [&](std::string_view text) {
    return std::memcmp(p, text.data(), text.size()) == 0 ? p + text.size() : Fault(p);
  };
  if (*p == '{' || *p == '[') {
    if (depth == kMaxNesting) return Fault(p, Outcome::kTooDeep);
    if (*p == '[') return Array(p, depth + 1);
    if (wanted == kNotWanted || wanted_[wanted].children.empty())
      return Object<false>(p, depth + 1, wanted);
    return Object<true>(p, depth + 1, wanted);
  }
  if (*p == 't') return word("true");
  if (*p == 'f') return word("false");
  if (*p == 'n') return word("null");
  return Number(p);
}

const char* JsonScanner::Array(const char* p, int depth) {
  p = Space(p + 1);
  if (*p == ']') return p + 1;
  for (;;) {
    p = Value(p, depth, kNotWanted);
    if (p == nullptr) return nullptr;
    p = Space(p);
    if (*p == ']') return p + 1;
    if (*p != ',') return Fault(p);
    p = Space(p + 1);
  }
}

template <bool kSelecting>
[[gnu::noinline]] const char* JsonScanner::Object(const char* p, int depth, uint32_t wanted) {
  p = Space(p + 1);
  if (*p == '}') return p + 1;
  // Equal hashes pass for equal keys: a mistake only costs the record its fast path.
  std::array<uint64_t, kFewKeys> first_keys;
  size_t count = 0;
  uint64_t seen = 0;  // A bit for each key, chosen by its hash.
  IndexKeys indices;
  for (;; ++count) {
    if (*p != '"') [[unlikely]] {
      p = DropSpace(p);
      if (*p != '"') return Fault(p);
    }
    const char* name = p + 1;
    const uint32_t key_offset = kSelecting ? Offset(p) : 0;
    // One word of the bitmap usually reaches the end of the value too, which then need not wait
    // for the end of the key to be known.
    uint64_t specials = SpecialsFrom(name);
    p = name + std::countr_zero(specials | (uint64_t{1} << 63));
    if (specials != 0 && *p == '"') [[likely]] {
      ++p;
    } else {
      specials = 0;
      p = StringRest(FindSpecial(name));
      if (p == nullptr) return nullptr;
      keys_respelt_ = keys_respelt_ || last_respelt_ >= name;
    }
    const std::string_view key(name, p - 1);

    const uint64_t hash = HashKey(key.data(), key.size());
    if (count < kFewKeys) [[likely]] {
      const uint64_t bit = uint64_t{1} << (hash % 64);
      if ((seen & bit) != 0) [[unlikely]]
        irregular_ |= std::count(first_keys.begin(), first_keys.begin() + count, hash) > 0;
      seen |= bit;
      first_keys[count] = hash;
    } else {
      later_keys_.push_back(hash);
    }
    if (IsDigit(*name)) [[unlikely]]
      CheckIndexKey(key, count, indices);

    if (*p != ':') [[unlikely]] {
      p = DropSpace(p);
      if (*p != ':') return Fault(p);
    }
    p = Space(p + 1);
    const uint32_t child = kSelecting ? FindWanted(wanted, hash, key) : kNotWanted;
    const uint32_t value_offset = child == kNotWanted ? 0 : Offset(p);
    const uint32_t unusual_before = kSelecting ? unusual_numbers_ : 0;
    if (*p == '"') {
      specials &= specials - 1;
      specials &= specials - 1;
      // A tab or a line break around the colon has a bit too.
      const char* end = name + std::countr_zero(specials | (uint64_t{1} << 63));
      p = specials != 0 && end > p && *end == '"' ? end + 1 : String(p);
    } else {
      p = OtherValue(p, depth, child);
    }
    if (p == nullptr) return nullptr;
    if (child != kNotWanted)
      members_[child] = {key_offset, value_offset, Offset(p), unusual_numbers_ != unusual_before};

    if (*p != ',') {
      p = Space(p);
      if (*p == '}') break;
      if (*p != ',') return Fault(p);
    }
    ++p;
  }
  if (count >= kFewKeys) [[unlikely]] {
    later_keys_.insert(later_keys_.end(), first_keys.begin(), first_keys.end());
    CheckManyKeys(count + 1);
  }
  return p + 1;
}

[[gnu::always_inline]] inline uint32_t JsonScanner::FindWanted(uint32_t parent, uint64_t hash,
                                                               std::string_view key) const {
  for (const Wanted::Child& child : wanted_[parent].children) {
    if (child.hash == hash && wanted_[child.index].key == key) return child.index;
  }
  return kNotWanted;
}

void JsonScanner::CheckIndexKey(std::string_view key, size_t position, IndexKeys& indices) {
  // JavaScript lists an object's array-index keys first, ascending.
  const std::optional<uint64_t> number = ParseCount(key);
  if (!number || *number >= UINT32_MAX || (key.size() > 1 && key.front() == '0')) return;
  const auto index = static_cast<int64_t>(*number);
  if (position != indices.count++ || index <= indices.last) irregular_ = true;
  indices.last = index;
}

void JsonScanner::CheckManyKeys(size_t count) {
  const std::span<const uint64_t> hashes = std::span(later_keys_).last(count);
  key_table_.assign(std::bit_ceil(2 * hashes.size()), 0);
  const size_t mask = key_table_.size() - 1;
  for (const uint64_t hash : hashes) {
    const uint64_t entry = hash | 1;
    size_t slot = (hash >> 8) & mask;
    while (key_table_[slot] != 0 && key_table_[slot] != entry) slot = (slot + 1) & mask;
    irregular_ = irregular_ || key_table_[slot] == entry;
    key_table_[slot] = entry;
  }
  later_keys_.resize(later_keys_.size() - count);
}

}  // namespace headrace
