#pragma once

// Numbers as JSON and people spell them, read without loss.

#include <arrow/util/decimal.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

inline constexpr int kMaxDecimalDigits = 38;

/// What it takes to hold some numbers exactly.
struct NumberRange {
  /// Before and after the decimal point. Neither counts far past kMaxDecimalDigits.
  int digits = 0;
  int scale = 0;
  bool fits_int64 = true;
  bool fits_double = true;

  /// `literal` is a JSON number.
  void Add(std::string_view literal);
  void Add(const NumberRange& other);

  bool operator==(const NumberRange&) const = default;
};

/// Whether it follows JSON's grammar, which leaves out `007` and `+1`.
bool IsJsonNumber(std::string_view text);

/// Whether it is a word that stands in JSON for a number that is not finite.
inline bool IsNonFinite(std::string_view text) {
  return text == "NaN" || text == "Infinity" || text == "-Infinity";
}

// Each takes any text, and gives nothing unless it is a JSON number that the type holds exactly.

/// The commonest case of ExactInt64, inline: no sign, and too few digits to overflow.
[[gnu::always_inline]] inline std::optional<int64_t> ShortCount(std::string_view text) {
  if (text.empty() || text.size() > 18 || (text[0] == '0' && text.size() > 1)) return {};
  int64_t number = 0;
  for (const char c : text) {
    const auto digit = static_cast<uint8_t>(c - '0');
    if (digit > 9) return {};
    number = number * 10 + digit;
  }
  return number;
}
/// Only plain digits: not `1.0` or `1e3`.
std::optional<int64_t> ExactInt64(std::string_view text);
/// "Exactly" here means that the double prints as the same number.
std::optional<double> ExactDouble(std::string_view text);
/// The number times 10^scale.
std::optional<arrow::Decimal128> ExactDecimal(std::string_view text, int precision, int scale);

/// A number as people type it, with `mark` before its fraction and perhaps its thousands set
/// apart, respelt as JSON in `buffer`.
std::optional<std::string_view> Respell(std::string_view text, char mark, std::string& buffer);

}  // namespace headrace
