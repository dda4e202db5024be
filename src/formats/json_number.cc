#include "formats/json_number.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>

namespace headrace {
namespace {

constexpr double kMaxSafeInteger = 9007199254740991.0;

/// The magnitude 0.digits × 10^point, with no zero at either end of the digits.
struct Decimal {
  std::array<char, 17> digits{};
  int count = 0;
  int64_t point = 0;

  bool operator==(const Decimal&) const = default;
};

/// Nothing if the number has more significant digits than any double prints.
std::optional<Decimal> ToDecimal(std::string_view text) {
  Decimal decimal;
  bool in_fraction = false;
  int64_t zeros = 0;
  const char* p = text.begin() + (text.front() == '-' ? 1 : 0);
  for (; p != text.end() && *p != 'e' && *p != 'E'; ++p) {
    if (*p == '.') {
      in_fraction = true;
    } else if (*p == '0' && decimal.count == 0) {
      decimal.point -= in_fraction ? 1 : 0;
    } else {
      decimal.point += in_fraction ? 0 : 1;
      if (*p == '0') {
        ++zeros;
        continue;
      }
      if (decimal.count + zeros >= std::ssize(decimal.digits)) return std::nullopt;
      for (; zeros > 0; --zeros) decimal.digits[decimal.count++] = '0';
      decimal.digits[decimal.count++] = *p;
    }
  }
  if (decimal.count == 0) return Decimal();
  if (p != text.end()) {
    int32_t exponent = 0;
    if (std::from_chars(p + (p[1] == '+' ? 2 : 1), text.end(), exponent).ec != std::errc()) {
      return std::nullopt;
    }
    decimal.point += exponent;
  }
  return decimal;
}

/// ECMAScript's Number::toString.
char* Print(const Decimal& decimal, char* out, char* limit) {
  const char* digits = decimal.digits.data();
  const int count = decimal.count;
  const auto point = static_cast<int>(decimal.point);
  if (count <= point && point <= 21)
    return std::fill_n(std::copy_n(digits, count, out), point - count, '0');
  if (-6 < point && point <= 0) {
    return std::copy_n(digits, count, std::fill_n(std::copy_n("0.", 2, out), -point, '0'));
  }
  const bool scientific = point < 0 || point > 21;
  const int whole = scientific ? 1 : point;
  out = std::copy_n(digits, whole, out);
  if (count > whole) *out++ = '.';
  out = std::copy(digits + whole, digits + count, out);
  if (!scientific) return out;
  *out++ = 'e';
  if (point > 0) *out++ = '+';
  return std::to_chars(out, limit, point - 1).ptr;
}

}  // namespace

std::optional<std::string_view> CanonicalNumber(std::string_view literal, NumberBuffer& buffer) {
  const std::optional<Decimal> written = ToDecimal(literal);
  if (!written) return std::nullopt;
  if (written->count == 0) return "0";

  // Any decimal of 15 digits in the normal range survives a trip through a double.
  if (written->count > 15 || written->point > 15 || written->point < -300) {
    double value = 0;
    if (std::from_chars(literal.begin(), literal.end(), value).ec != std::errc())
      return std::nullopt;
    const bool is_integer = literal.find_first_of(".eE") == std::string_view::npos;
    if (is_integer && std::abs(value) > kMaxSafeInteger) return std::nullopt;
    char* end =
        std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::scientific).ptr;
    if (ToDecimal({buffer.begin(), end}) != written) return std::nullopt;
  }
  char* out = buffer.begin();
  if (literal.front() == '-') *out++ = '-';
  return std::string_view(buffer.begin(), Print(*written, out, buffer.end()));
}

}  // namespace headrace
