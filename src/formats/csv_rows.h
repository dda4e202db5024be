#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

struct CsvSyntax {
  char separator = ',';
  char quote = '"';
  char newline = '\n';
};

/// A row that spans lines is taken for a stray quote once it is this long.
inline constexpr size_t kMaxMultilineRowBytes = size_t{16} << 20;

struct CsvRowEnd {
  /// npos if more text is needed to tell.
  size_t offset = std::string_view::npos;
  /// Within the row's quoted cells.
  uint64_t line_breaks = 0;
};

/// Where the row at the start of `text` ends. `is_final` says that no more text follows.
///
/// A quote opens a cell only at the cell's start. If the cell is then not closed properly, the row
/// ends with the line on which it opened, so that a stray quote spoils no other row.
CsvRowEnd FindCsvRowEnd(std::string_view text, CsvSyntax syntax, bool is_final);

/// The first byte from `p` that is not a space around a cell, or `end`.
inline const char* SkipCsvPadding(const char* p, const char* end, char separator) {
  while (p != end && *p == ' ' && separator != ' ') ++p;
  return p;
}

}  // namespace headrace
