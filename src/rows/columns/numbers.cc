#include "rows/columns/numbers.h"

#include <algorithm>
#include <charconv>

#include "core/text.h"
#include "formats/json_number.h"

namespace headrace {
namespace {

constexpr int64_t kFarPastDecimal = 1000;
/// Any number of this many digits survives a trip through a double.
constexpr size_t kDoubleDigits = 15;

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  return std::exchange(text, text.substr(count)).substr(0, count);
}

bool Take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

struct Literal {
  bool is_negative = false;
  std::string_view whole{};
  std::string_view fraction{};
  int64_t exponent = 0;
};

std::optional<Literal> ParseLiteral(std::string_view text) {
  Literal literal{.is_negative = Take(text, "-"), .whole = TakeDigits(text)};
  if (literal.whole.empty() || (literal.whole.size() > 1 && literal.whole[0] == '0')) return {};
  if (Take(text, ".")) {
    literal.fraction = TakeDigits(text);
    if (literal.fraction.empty()) return {};
  }
  if (Take(text, "e") || Take(text, "E")) {
    const bool is_negative = !Take(text, "+") && Take(text, "-");
    const std::string_view digits = TakeDigits(text);
    if (digits.empty()) return {};
    literal.exponent =
        static_cast<int64_t>(std::min<uint64_t>(ParseCount(digits).value_or(INT32_MAX), INT32_MAX));
    if (is_negative) literal.exponent = -literal.exponent;
  }
  return text.empty() ? std::optional(literal) : std::nullopt;
}

/// The number is `digits` times 10^exponent, and `digits` has no zero at either end.
struct Significand {
  std::string digits;
  int64_t exponent;
};

Significand SignificandOf(const Literal& literal) {
  Significand number{std::string(literal.whole).append(literal.fraction),
                     literal.exponent - std::ssize(literal.fraction)};
  const size_t size = number.digits.find_last_not_of('0') + 1;
  number.exponent =
      size == 0 ? 0 : number.exponent + static_cast<int64_t>(number.digits.size() - size);
  number.digits.resize(size);
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  return number;
}

bool FitsDouble(std::string_view text, const Literal& literal) {
  NumberBuffer buffer;
  return (literal.exponent == 0 &&
          literal.whole.size() + literal.fraction.size() <= kDoubleDigits) ||
         CanonicalNumber(text, buffer);
}

}  // namespace

void NumberRange::Add(std::string_view literal) {
  const Literal parts = ParseLiteral(literal).value_or(Literal());
  int64_t before = parts.whole == "0" ? 0 : std::ssize(parts.whole);
  int64_t after = std::ssize(parts.fraction);
  if (parts.exponent != 0 || parts.fraction.ends_with('0')) {
    const Significand number = SignificandOf(parts);
    before = std::ssize(number.digits) + number.exponent;
    after = -number.exponent;
  }
  Add({.digits = static_cast<int>(std::clamp<int64_t>(before, 0, kFarPastDecimal)),
       .scale = static_cast<int>(std::clamp<int64_t>(after, 0, kFarPastDecimal)),
       .fits_int64 = ExactInt64(literal).has_value(),
       .fits_double = FitsDouble(literal, parts)});
}

void NumberRange::Add(const NumberRange& other) {
  digits = std::max(digits, other.digits);
  scale = std::max(scale, other.scale);
  fits_int64 = fits_int64 && other.fits_int64;
  fits_double = fits_double && other.fits_double;
}

bool IsJsonNumber(std::string_view text) { return ParseLiteral(text).has_value(); }

std::optional<int64_t> ExactInt64(std::string_view text) {
  int64_t number = 0;
  const auto [rest, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc() || rest != text.end()) return {};
  const bool has_leading_zero = text.size() > 1 && text[text[0] == '-' ? 1 : 0] == '0';
  return has_leading_zero ? std::nullopt : std::optional(number);
}

std::optional<double> ExactDouble(std::string_view text) {
  const std::optional<Literal> literal = ParseLiteral(text);
  if (!literal || !FitsDouble(text, *literal)) return {};
  double number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

std::optional<arrow::Decimal128> ExactDecimal(std::string_view text, int precision, int scale) {
  const std::optional<Literal> literal = ParseLiteral(text);
  if (!literal) return {};
  const Significand number = SignificandOf(*literal);
  if (number.digits.empty()) return arrow::Decimal128();
  const int64_t zeros = number.exponent + scale;
  if (zeros < 0 || std::ssize(number.digits) + zeros > precision) return {};
  __int128_t value = 0;
  for (const char digit : number.digits) value = value * 10 + (digit - '0');
  for (int64_t i = 0; i < zeros; ++i) value *= 10;
  if (literal->is_negative) value = -value;
  return arrow::Decimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value));
}

std::optional<std::string_view> Respell(std::string_view text, char mark, std::string& buffer) {
  const std::array<std::string_view, 6> separators{
      mark == '.' ? "," : ".", "'", "\u2019", "\u00A0", "\u202F", " "};
  buffer = Take(text, "-") || Take(text, "\u2212") ? "-" : "";
  const std::string_view first = TakeDigits(text);
  buffer += first.empty() && text.starts_with(mark) ? "0" : first;
  const auto* separator = std::ranges::find_if(
      separators, [&](std::string_view each) { return text.starts_with(each); });
  if (separator != separators.end()) {
    if (first.empty() || first.size() > 3) return {};
    while (Take(text, *separator)) {
      const std::string_view group = TakeDigits(text);
      if (group.size() != 3) return {};
      buffer += group;
    }
    // With nothing but plain spaces in it, it is as likely a telephone number.
    if (*separator == " " && text.empty()) return {};
    if (!text.empty() && text.front() != mark) return {};
  }
  if (Take(text, {&mark, 1})) buffer += '.';
  // Codes such as 12E45 are far commoner than exponents written without a sign or a fraction.
  if (!buffer.ends_with('.') && !text.empty() && text.find_first_of("+-") != 1) return {};
  buffer += text;
  return IsJsonNumber(buffer) ? std::optional<std::string_view>(buffer) : std::nullopt;
}

}  // namespace headrace
