#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headrace {

inline bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

inline std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

/// ASCII only, whatever the locale.
std::string Lowercase(std::string_view text);

std::vector<std::string_view> Split(std::string_view text, char separator);

template <typename Texts>
std::string Join(const Texts& texts, std::string_view separator) {
  std::string joined;
  std::string_view before;
  for (const auto& text : texts) joined.append(std::exchange(before, separator)).append(text);
  return joined;
}

std::optional<uint64_t> ParseCount(std::string_view text);

/// "1,234,567"
std::string WithCommas(uint64_t number);

/// "1 record", "2,000 records"
std::string Count(uint64_t number, std::string_view noun);

/// A hint for an unknown name: the nearest of `known` if one is near, or else all of them.
std::string Suggest(std::string_view unknown, std::span<const std::string_view> known);

/// Text from records or code, with the characters that a terminal would obey spelt out.
/// Newlines and tabs are kept.
std::string Printable(std::string_view text);

/// Sixteen hex digits that identify `bytes`. Not for use against an adversary.
std::string Fingerprint(std::string_view bytes);

/// Sixteen hex digits that no other call will return.
std::string UniqueId();

}  // namespace headrace
