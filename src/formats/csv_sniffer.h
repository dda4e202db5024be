#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv_layout.h"
#include "formats/csv_rows.h"
#include "formats/format.h"

namespace headrace {

/// The separators that are recognised without being named.
inline constexpr std::string_view kCsvSeparators = ",;\t|";

/// What the user has said about a source's CSV files. The rest is worked out for each file.
struct CsvOptions {
  std::optional<char> separator{};
  std::optional<char> quote{};
  /// 0 if there is no header.
  std::optional<uint64_t> header_line{};
  /// For a file with no header.
  std::vector<std::string> names{};
  // As in CsvLayout.
  std::string decimal_mark{};
  std::string date_order{};
  std::string null_text{};
};

/// The start of a file, from which its layout is worked out.
struct CsvSample {
  std::string_view text;
  bool is_whole_file = false;
};

/// Nothing if more of the file is needed. The sample does not depend on how much more is given.
std::optional<CsvSample> TakeCsvSample(std::string_view text, bool is_whole_file);

/// What the start of a file tells.
struct CsvStart {
  CsvSyntax syntax;
  /// It has no names if the file has no rows at all.
  CsvLayout layout;
  /// The first line after the header.
  uint64_t first_line = 1;
  /// The header as it is written, if a row that equals it can only be a repeat of it.
  std::string header;
  /// For the user, if lines were left out or the separator is in doubt.
  std::string note;

  /// Whether a row holds no data: it is blank, is all separators, or repeats the header.
  bool IsFiller(std::string_view row) const {
    const auto* p = row.begin();
    while (p != row.end() && (*p == syntax.separator || *p == ' ' || *p == '\t')) ++p;
    return p == row.end() || (row.size() == header.size() && row[0] == header[0] && row == header);
  }
};

/// Finds the separator and the header. What the text leaves open is an error that names the option
/// to set. `name` is the file's, for messages.
Result<CsvStart> SniffCsv(CsvSample sample, Format format, const CsvOptions& options,
                          std::string_view name);

}  // namespace headrace
