#pragma once

#include <algorithm>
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
  /// The header as it is written, if rows that equal it are to be taken for repeats of it.
  std::string header;
  uint64_t header_line = 0;
  /// For the user, if lines were left out or the separator is in doubt.
  std::string note;

  /// Whether a row has nothing but separators and spaces.
  bool IsBlank(std::string_view row) const {
    return std::ranges::all_of(
        row, [&](char c) { return c == syntax.separator || c == ' ' || c == '\t'; });
  }
};

/// Finds the separator and the header. What the text leaves open is an error that names the option
/// to set. `name` is the file's, for messages.
Result<CsvStart> SniffCsv(CsvSample sample, Format format, const CsvOptions& options,
                          std::string_view name);

}  // namespace headrace
