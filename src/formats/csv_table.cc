#include "formats/csv_table.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace headrace {
namespace {

constexpr size_t kMaxTitles = 100;

/// A number, date or time, however it is spelt.
bool IsNumeric(std::string_view cell) {
  const size_t digit = cell.find_first_not_of("+-.$( ");
  return digit != std::string_view::npos && IsDigit(cell[digit]) &&
         cell.find_first_not_of("0123456789+-.,:/%) TZ", digit) == std::string_view::npos;
}

bool IsYear(std::string_view cell) {
  const uint64_t number = ParseCount(cell).value_or(0);
  return number >= 1800 && number <= 2200;
}

bool IsAllText(const SampleRow& row) { return std::ranges::none_of(row.cells, IsNumeric); }

bool IsComment(const SampleRow& row) {
  return row.text.starts_with('#') || row.text.starts_with("//");
}

bool IsSpaced(std::string_view text, CsvSyntax syntax) {
  bool in_quotes = false;
  bool has_separator = false;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i - 1] == syntax.quote) in_quotes = !in_quotes;
    if (in_quotes || text[i] != syntax.separator) continue;
    if (text[i - 1] != ' ' && text[i + 1] != ' ') return false;
    has_separator = true;
  }
  return has_separator;
}

SampleRow ParseRow(std::string_view text, CsvSyntax syntax) {
  while (text.ends_with('\r') || text.ends_with('\x1A')) text.remove_suffix(1);
  SampleRow row{.text = text, .is_spaced = IsSpaced(text, syntax)};
  std::vector<CsvCell> cells;
  std::string unescaped;
  SplitCsvRow(text, syntax.separator, syntax.quote, cells, unescaped);
  row.cells.reserve(cells.size());
  for (const CsvCell& cell : cells) {
    row.cells.emplace_back(cell.quoted ? cell.text : Trim(cell.text));
    if (Trim(cell.text).empty()) continue;
    ++row.filled;
    row.used = row.cells.size();
  }
  return row;
}

}  // namespace

CsvTable::CsvTable(CsvSample sample, CsvSyntax syntax, uint64_t first_line, bool seeks_header)
    : syntax_(syntax) {
  std::string_view text = sample.text;
  bool follows_blank = false;
  for (uint64_t line = first_line; !text.empty(); ++line) {
    CsvRowEnd end = FindCsvRowEnd(text, syntax, sample.is_whole_file);
    // A stray quote in a title must not hide the table under it.
    if (end.offset == std::string_view::npos && rows_.size() < kMaxTitles) {
      end = {text.find(syntax.newline)};
    }
    if (end.offset == std::string_view::npos) break;
    SampleRow row = ParseRow(text.substr(0, end.offset), syntax);
    text.remove_prefix(std::min(end.offset + 1, text.size()));
    row.line = line;
    row.last_line = line += end.line_breaks;
    row.follows_blank = std::exchange(follows_blank, row.filled == 0);
    if (row.filled > 0) rows_.push_back(std::move(row));
  }
  if (seeks_header) FindHeader();
}

size_t CsvTable::CountEvenRows() const {
  if (rows_.empty() || rows().front().cells.size() < 2) return 0;
  const SampleRow& first = rows().front();
  return std::ranges::count_if(rows(), [&](const SampleRow& row) {
    return row.cells.size() >= std::max<size_t>(first.used, 2) && row.used <= first.cells.size();
  });
}

void CsvTable::FindHeader() {
  std::map<size_t, size_t> rows_by_width;
  for (const SampleRow& row : rows_) {
    if (row.cells.size() > 1 && (!IsComment(row) || &row == &rows_.back())) {
      ++rows_by_width[row.cells.size()];
    }
  }
  size_t most = 0;
  for (const auto& [width, count] : rows_by_width) {
    if (count >= most) width_ = width;
    most = std::max(most, count);
  }
  if (width_ == 0) return;
  for (const SampleRow& row : rows_) {
    if (row.cells.size() == width_) used_ = std::max(used_, row.used);
  }

  const size_t limit = std::min(rows_.size(), kMaxTitles);
  size_t index = 0;
  while (index < limit && (!FitsColumns(rows_[index]) || IsCaption(index))) ++index;
  if (index == 0 || index == limit) return;

  // Leaving out rows takes evidence that they are not the table's own.
  const SampleRow& header = rows_[index];
  const auto above = std::span(rows_).first(index);
  const auto is_heading = [&](const SampleRow& row) {
    const bool is_sentence = row.text.find(' ') != std::string_view::npos;
    const bool is_padded = row.cells.size() == width_;
    return IsComment(row) || is_padded ||
           (row.filled == 1 && is_sentence && used_ > 2 && !header.is_spaced);
  };
  const bool is_convincing =
      !LooksLikeData(index) &&
      (NamesNumbers(index) || header.follows_blank || std::ranges::all_of(above, is_heading));
  if (!is_convincing && rows_.front().filled > 1) return;

  titles_ = index;
  const size_t even = CountEvenRows();
  if (even * 2 <= rows().size() || (!is_convincing && even <= titles_)) {
    titles_ = 0;
  } else {
    is_doubtful_ = !is_convincing;
  }
}

bool CsvTable::FitsColumns(const SampleRow& row) const {
  return row.cells.size() >= std::max<size_t>(used_, 2) && row.used <= width_;
}

/// Whether a row that is as wide as the table is nevertheless a title, as when a spreadsheet pads
/// one with separators.
bool CsvTable::IsCaption(size_t index) const {
  const SampleRow& row = rows_[index];
  size_t next = index + 1;
  while (next < rows_.size() &&
         (!FitsColumns(rows_[next]) || IsSparse(rows_[next]) || IsComment(rows_[next]))) {
    ++next;
  }
  if (next == rows_.size() || LooksLikeData(next)) return false;
  const SampleRow& below = rows_[next];
  const bool is_set_apart = NamesNumbers(next) || below.follows_blank;
  // A header's first cell is often blank, over a column of row labels.
  if (IsSparse(row)) return used_ > 2 || (is_set_apart && !row.cells.front().empty());
  if (!IsAllText(below)) return false;
  const bool is_prose = row.is_spaced && !below.is_spaced;
  return IsComment(row) ? is_prose || NamesNumbers(next) : is_prose && is_set_apart;
}

/// Whether the row has a name above a column of numbers. A year can be one.
bool CsvTable::NamesNumbers(size_t index) const {
  const SampleRow& header = rows_[index];
  for (size_t column = 0; column < header.used; ++column) {
    const std::string& name = header.cells[column];
    if (name.empty() || (IsNumeric(name) && !IsYear(name))) continue;
    size_t numbers = 0;
    size_t others = 0;
    for (const SampleRow& row : std::span(rows_).subspan(index + 1)) {
      if (column >= row.used || row.cells[column].empty() || row.text == header.text) continue;
      const std::string& cell = row.cells[column];
      ++(IsNumeric(cell) && !(IsYear(name) && IsYear(cell)) ? numbers : others);
    }
    // A few others can be totals or footnotes.
    if (numbers > 4 * others) return true;
  }
  return false;
}

bool CsvTable::LooksLikeData(size_t index) const {
  const SampleRow& row = rows_[index];
  const auto numbers = std::ranges::count_if(row.cells, IsNumeric);
  if (numbers == 0) return false;
  if (numbers > 1 && numbers == std::ranges::count_if(row.cells, IsYear)) return false;
  return !NamesNumbers(index);
}

}  // namespace headrace
