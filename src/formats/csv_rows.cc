#include "formats/csv_rows.h"

#include <emmintrin.h>

#include <bit>

namespace headrace {
namespace {

/// The first `a` or `b` from `p`, or `end`.
const char* FindEither(const char* p, const char* end, char a, char b) {
  const __m128i all_a = _mm_set1_epi8(a);
  const __m128i all_b = _mm_set1_epi8(b);
  const auto matches = [&](const char* at) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    return static_cast<uint64_t>(_mm_movemask_epi8(
        _mm_or_si128(_mm_cmpeq_epi8(bytes, all_a), _mm_cmpeq_epi8(bytes, all_b))));
  };
  // Most rows end within one step, which leaves no branch to mispredict.
  for (; end - p >= 64; p += 64) {
    const uint64_t found =
        matches(p) | matches(p + 16) << 16 | matches(p + 32) << 32 | matches(p + 48) << 48;
    if (found != 0) return p + std::countr_zero(found);
  }
  while (p != end && *p != a && *p != b) ++p;
  return p;
}

bool IsAtCellStart(const char* row, const char* p, char separator) {
  while (p != row && p[-1] == ' ' && separator != ' ') --p;
  return p == row || p[-1] == separator;
}

}  // namespace

CsvRowEnd FindCsvRowEnd(std::string_view text, CsvSyntax syntax, bool is_final) {
  const char* const end = text.end();
  uint64_t line_breaks = 0;
  bool in_quotes = false;
  // Where the row ends if the open cell's quote proves to be stray.
  CsvRowEnd if_stray;
  const auto spans_lines = [&] { return if_stray.offset != std::string_view::npos; };

  for (const char* p = text.begin();; ++p) {
    p = FindEither(p, end, syntax.newline, syntax.quote);
    const size_t offset = p - text.begin();
    if (spans_lines() && (offset > kMaxMultilineRowBytes || (p == end && is_final)))
      return if_stray;
    if (p == end) return is_final ? CsvRowEnd{offset, line_breaks} : CsvRowEnd{};

    if (*p == syntax.newline) {
      if (!in_quotes) return {offset, line_breaks};
      if (!spans_lines()) if_stray = {offset, line_breaks};
      ++line_breaks;
    } else if (!in_quotes) {
      in_quotes = IsAtCellStart(text.begin(), p, syntax.separator);
    } else if (p + 1 != end && p[1] == syntax.quote) {
      ++p;
    } else {
      const char* next = SkipCsvPadding(p + 1, end, syntax.separator);
      if (next == end && !is_final) return {};
      const bool ends_cell =
          next == end || *next == syntax.separator || *next == '\n' || *next == '\r';
      if (!ends_cell && spans_lines()) return if_stray;
      in_quotes = false;
      if_stray = {};
    }
  }
}

}  // namespace headrace
