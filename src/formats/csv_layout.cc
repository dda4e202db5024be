#include "formats/csv_layout.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>

#include "core/json.h"
#include "core/records.h"
#include "core/text.h"
#include "formats/csv_rows.h"

namespace headrace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CsvLayout, separator, quote, names, spare_cells,
                                                is_padded, decimal_mark, date_order, null_text)

namespace {

constexpr size_t kBlockBytes = 64;

/// A bit for each byte of the block that is `wanted`.
uint64_t Matches(const char* block, char wanted) {
  const __m128i all = _mm_set1_epi8(wanted);
  const auto part = [&](int offset) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + offset));
    return static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, all))) << offset;
  };
  return part(0) | part(16) | part(32) | part(48);
}

/// The quote that is not half of a pair, or `end`.
const char* FindClosingQuote(const char* p, const char* end, char quote, bool& has_pairs) {
  for (;; p += 2) {
    p = std::find(p, end, quote);
    if (end - p < 2 || p[1] != quote) return p;
    has_pairs = true;
  }
}

std::string_view Unescape(std::string_view text, char quote, std::string& unescaped) {
  const size_t start = unescaped.size();
  for (size_t i = 0; i < text.size(); i += text[i] == quote ? 2 : 1) unescaped += text[i];
  return std::string_view(unescaped).substr(start);
}

}  // namespace

std::string CsvLayout::ToText() const { return std::string(kCsvLayoutPrefix) + Dump(*this); }

Result<CsvLayout> CsvLayout::FromText(std::string_view text) {
  return Guarded("cannot read a stored CSV layout", [&]() -> Result<CsvLayout> {
    return Json::parse(text.substr(kCsvLayoutPrefix.size())).get<CsvLayout>();
  });
}

std::string_view SplitCsvRow(std::string_view row, char separator, char quote,
                             std::vector<CsvCell>& cells, std::string& unescaped) {
  unescaped.clear();
  // Cells point into it, so it must not move.
  if (unescaped.capacity() < row.size()) unescaped.reserve(row.size());
  std::string_view fault;
  const char* const end = row.end();
  for (const char* p = row.begin();; ++p) {
    const char* open = SkipCsvPadding(p, end, separator);
    bool is_quoted = open != end && *open == quote;
    if (is_quoted) {
      bool has_pairs = false;
      const char* close = FindClosingQuote(open + 1, end, quote, has_pairs);
      const char* next = close == end ? end : SkipCsvPadding(close + 1, end, separator);
      is_quoted = close != end && (next == end || *next == separator);
      if (is_quoted) {
        const std::string_view text(open + 1, close);
        cells.push_back({has_pairs ? Unescape(text, quote, unescaped) : text, true});
        p = next;
      } else if (separator != '\t') {
        // Many programs write tab-separated text with no quoting, so there it is just text.
        fault = close == end ? "a quote that is never closed" : "text after a closing quote";
      }
    }
    if (!is_quoted) {
      const char* next = std::find(p, end, separator);
      cells.push_back({{p, next}});
      p = next;
    }
    if (p == end) return fault;
  }
}

CsvSplitter::CsvSplitter(const CsvLayout& layout)
    : separator_(layout.separator),
      quote_(layout.quote),
      width_(layout.names.size()),
      spare_cells_(layout.spare_cells),
      is_padded_(layout.is_padded),
      cells_(width_) {}

Status CsvSplitter::Split(std::string_view row) {
  if (!is_padded_ && SplitUnquoted(row)) [[likely]] {
    return {};
  }
  Status status = SplitAny(row);
  cells_.resize(width_);
  return status;
}

/// False unless the row has no quote and exactly the right number of cells.
bool CsvSplitter::SplitUnquoted(std::string_view row) {
  if (cells_.empty()) return false;
  CsvCell* cell = cells_.data();
  const CsvCell* const last = &cells_.back();
  const char* start = row.data();
  for (size_t offset = 0; offset < row.size(); offset += kBlockBytes) {
    const char* block = row.data() + offset;
    const size_t left = row.size() - offset;
    const uint64_t in_row = left < kBlockBytes ? (uint64_t{1} << left) - 1 : ~uint64_t{0};
    if ((Matches(block, quote_) & in_row) != 0) return false;
    for (uint64_t found = Matches(block, separator_) & in_row; found != 0; found &= found - 1) {
      if (cell == last) return false;
      const char* separator = block + std::countr_zero(found);
      *cell++ = {{start, separator}};
      start = separator + 1;
    }
  }
  *cell = {{start, row.end()}};
  return cell == last;
}

Status CsvSplitter::SplitAny(std::string_view row) {
  cells_.clear();
  if (const auto fault = SplitCsvRow(row, separator_, quote_, cells_, unescaped_); !fault.empty()) {
    return Failed("the row has {}", fault)
        .Hint(
            "a quote within quotes is written twice; if this file does not quote its cells, add "
            "--set source.quote=none");
  }
  if (is_padded_) {
    for (CsvCell& cell : cells_) cell.text = cell.quoted ? cell.text : Trim(cell.text);
  }
  const auto is_blank = [](const CsvCell& cell) { return Trim(cell.text).empty(); };
  if (cells_.size() >= width_ && cells_.size() <= width_ + spare_cells_ &&
      std::all_of(cells_.begin() + static_cast<ptrdiff_t>(width_), cells_.end(), is_blank)) {
    return {};
  }
  return Failed("the row has {} where the file has {}", Count(cells_.size(), "cell"),
                Count(width_, "column"))
      .Hint(
          "a cell that holds the separator needs quotes; if the file was misunderstood, set "
          "source.separator or source.header");
}

}  // namespace headrace
