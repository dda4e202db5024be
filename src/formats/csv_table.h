#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv_sniffer.h"

namespace headrace {

/// A row of a sample that has something in it.
struct SampleRow {
  std::string_view text;
  uint64_t line = 0;
  uint64_t last_line = 0;
  bool follows_blank = false;
  /// Trimmed, unless they were quoted.
  std::vector<std::string> cells{};
  /// Cells that are not empty, and cells up to the last of those.
  size_t filled = 0;
  size_t used = 0;
  /// Whether each of its separators has a space beside it.
  bool is_spaced = false;
};

/// The start of a file as it would read with one separator, and where its header would be.
class CsvTable {
 public:
  /// `sample` begins at `first_line`. Unless `seeks_header`, its first row is the table's first.
  CsvTable(CsvSample sample, CsvSyntax syntax, uint64_t first_line, bool seeks_header);

  const CsvSyntax& syntax() const { return syntax_; }
  /// From the header on.
  std::span<const SampleRow> rows() const { return std::span(rows_).subspan(titles_); }
  /// Rows above the header.
  size_t titles() const { return titles_; }
  /// Whether those rows could as well be the start of a file with one column.
  bool is_doubtful() const { return is_doubtful_; }

  /// Rows that are as wide as the first, or none if that has only one cell.
  size_t CountEvenRows() const;
  /// Whether the first row holds numbers or dates, as the rows under it do, where names would be.
  bool StartsWithData() const { return LooksLikeData(titles_); }

 private:
  void FindHeader();
  bool FitsColumns(const SampleRow& row) const;
  bool IsSparse(const SampleRow& row) const { return row.filled * 2 <= used_; }
  bool IsCaption(size_t index) const;
  bool NamesNumbers(size_t index) const;
  bool LooksLikeData(size_t index) const;

  CsvSyntax syntax_;
  std::vector<SampleRow> rows_;
  /// The commonest number of cells, and how many of those any such row uses.
  size_t width_ = 0;
  size_t used_ = 0;
  size_t titles_ = 0;
  bool is_doubtful_ = false;
};

}  // namespace headrace
