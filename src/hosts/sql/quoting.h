#pragma once

#include <string>
#include <string_view>

namespace headrace::sql {

inline std::string Quote(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char c : text) quoted.append(c == mark ? 2 : 1, c);
  return quoted + mark;
}

inline std::string QuoteName(std::string_view name) { return Quote(name, '"'); }
inline std::string QuoteText(std::string_view text) { return Quote(text, '\''); }

}  // namespace headrace::sql
