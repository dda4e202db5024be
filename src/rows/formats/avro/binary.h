#pragma once

// The two things that Avro's binary encoding is made of: zigzag integers, and bytes after a length.

#include <cstdint>
#include <string>
#include <string_view>

namespace headrace {

inline constexpr size_t kMaxAvroLongBytes = 10;

inline void AppendAvroLong(int64_t value, std::string& out) {
  uint64_t bits = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
  for (; bits >= 0x80; bits >>= 7) out += static_cast<char>(bits | 0x80);
  out += static_cast<char>(bits);
}

inline void AppendAvroBytes(std::string_view bytes, std::string& out) {
  AppendAvroLong(static_cast<int64_t>(bytes.size()), out);
  out += bytes;
}

/// Takes values off the front of some bytes. Once one is missing or malformed, it and all later
/// ones are zero or empty, so callers need to ask ok() only before they act on many.
class AvroInput {
 public:
  explicit AvroInput(std::string_view bytes = {}) : rest_(bytes) {}

  bool ok() const { return ok_; }
  size_t remaining() const { return rest_.size(); }

  int64_t Long() {
    uint64_t bits = 0;
    for (size_t i = 0; i < kMaxAvroLongBytes && i < rest_.size(); ++i) {
      const auto byte = static_cast<uint8_t>(rest_[i]);
      if (i == kMaxAvroLongBytes - 1 && byte > 1) break;
      bits |= static_cast<uint64_t>(byte & 0x7F) << (7 * i);
      if (byte < 0x80) {
        rest_.remove_prefix(i + 1);
        return static_cast<int64_t>((bits >> 1) ^ -(bits & 1));
      }
    }
    return Fail();
  }

  int32_t Int() {
    const int64_t value = Long();
    return value == static_cast<int32_t>(value) ? static_cast<int32_t>(value) : Fail();
  }

  /// Which of `count` branches or symbols follows.
  size_t Choice(size_t count) {
    const uint64_t index = Long();
    return index < count ? index : Fail();
  }

  std::string_view Fixed(uint64_t size) {
    if (size > rest_.size()) size = Fail();
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  std::string_view Bytes() { return Fixed(Long()); }

  template <typename Number>
  Number LittleEndian() {
    Number value{};
    Fixed(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// How many items the next block of an array or a map has. Zero ends it.
  uint64_t ItemCount() {
    const int64_t count = Long();
    if (count >= 0) return count;
    Long();  // The block's size, for readers that skip it.
    return -static_cast<uint64_t>(count);
  }

 private:
  int Fail() {
    ok_ = false;
    rest_ = {};
    return 0;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace headrace
