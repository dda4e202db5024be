#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace headrace {

/// How to read the rows of one CSV file.
struct CsvLayout {
  /// For `quote`. No UTF-8 text has this byte.
  static constexpr char kNoQuote = '\xFF';

  char separator = ',';
  char quote = '"';
  /// Distinct and not empty.
  std::vector<std::string> names;
  /// How many empty cells a row may have after the named ones.
  size_t spare_cells = 0;
  /// Whether the spaces around a cell are only there to line it up.
  bool is_padded = false;

  // As the user's options state them; empty where they are not given.
  /// "." or ",".
  std::string decimal_mark;
  /// "dmy" or "mdy", for dates such as 03/04/2024.
  std::string date_order;
  /// Text that means null, beside an empty cell without quotes.
  std::string null_text;

  /// Starts with kCsvLayoutPrefix. It is stored with dead letters.
  std::string ToText() const;
  static Result<CsvLayout> FromText(std::string_view text);
};

struct CsvCell {
  /// Without its quotes, and with doubled quotes made single.
  std::string_view text;
  bool quoted = false;
};

/// Adds the cells of `row`, however many, to `cells`. They point into `row` and `unescaped`.
/// Returns what is wrong with its quotes, or nothing.
std::string_view SplitCsvRow(std::string_view row, char separator, char quote,
                             std::vector<CsvCell>& cells, std::string& unescaped);

/// Splits rows into cells.
class CsvSplitter {
 public:
  explicit CsvSplitter(const CsvLayout& layout);

  /// `row` is a message, with its newline and padding after it. On success cells() has one cell
  /// for each name, valid until the next call. A row that cannot be split so is an error.
  Status Split(std::string_view row);
  const std::vector<CsvCell>& cells() const { return cells_; }

 private:
  bool SplitUnquoted(std::string_view row);
  Status SplitAny(std::string_view row);

  char separator_;
  char quote_;
  size_t width_;
  size_t spare_cells_;
  bool is_padded_;
  std::vector<CsvCell> cells_;
  std::string unescaped_;
};

}  // namespace headrace
