#include "authoring/json_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "formats/json_scanner.h"
#include "formats/utf8.h"

namespace headrace::authoring {
namespace {

size_t EndOfString(std::string_view json, size_t quote) {
  for (;;) {
    quote = json.find('"', quote + 1);
    const size_t backslashes = quote - 1 - json.find_last_not_of('\\', quote - 1);
    if (backslashes % 2 == 0) return quote + 1;
  }
}

/// The comma or bracket that follows the value at `at`.
size_t EndOfValue(std::string_view json, size_t at) {
  for (int depth = 0;;) {
    const char c = json[at];
    if (c == '"') {
      at = EndOfString(json, at);
      continue;
    }
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (depth < 0 || (depth == 0 && c == ',')) return at;
    ++at;
  }
}

}  // namespace

std::optional<std::string> CanonicalJson(std::string_view text) {
  thread_local JsonScanner scanner;
  if (!IsUtf8(text) || scanner.ScanCopy(text) != JsonScanner::Outcome::kValid) return std::nullopt;
  return std::string(scanner.text());
}

std::vector<JsonPart> PartsOf(std::string_view json) {
  std::vector<JsonPart> parts;
  parts.reserve(16);
  for (size_t at = 1; at + 1 < json.size();) {
    JsonPart& part = parts.emplace_back();
    if (json.front() == '{') {
      const size_t colon = EndOfString(json, at);
      part.key = json.substr(at + 1, colon - at - 2);
      at = colon + 1;
    }
    const size_t end = EndOfValue(json, at);
    part.value = json.substr(at, end - at);
    at = end + 1;
  }
  return parts;
}

std::string_view JsonTypeOf(std::string_view json) {
  switch (json.front()) {
    case '{':
      return "object";
    case '[':
      return "list";
    case '"':
      return "string";
    case 't':
    case 'f':
      return "boolean";
    case 'n':
      return "null";
    default:
      return "number";
  }
}

std::string NormalNumber(std::string_view number) {
  const size_t e = std::min(number.find_first_of("eE"), number.size());
  int32_t exponent = 0;
  if (e < number.size()) {
    const std::string_view text = number.substr(e + (number[e + 1] == '+' ? 2 : 1));
    if (std::from_chars(text.begin(), text.end(), exponent).ec != std::errc())
      return std::string(number);
  }
  std::string digits(number.substr(0, e));
  int64_t power = exponent;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    power -= static_cast<int64_t>(digits.size() - point);
  }
  digits.erase(0, digits.find_first_not_of("-0"));
  if (digits.empty()) return "0";
  for (; digits.back() == '0'; ++power) digits.pop_back();
  return fmt::format("{}{}e{}", number.front() == '-' ? "-" : "", digits, power);
}

}  // namespace headrace::authoring
