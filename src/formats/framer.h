#pragma once

#include <cstdint>
#include <string_view>

#include "formats/csv_rows.h"
#include "formats/format.h"

namespace headrace {

/// Finds where records begin and end in a stream of text, without judging what is between.
/// It is fed each byte once: SkipGap until a record begins, then FindEnd until it ends.
class Framer {
 public:
  static constexpr size_t kMore = std::string_view::npos;

  /// All that is needed to carry on from the end of a record.
  struct State {
    uint64_t line = 1;
    bool in_array = false;
  };

  /// `head` is the start of the text, through its first line if possible. It settles which
  /// character ends lines, and whether a file that claims to be JSON Lines is pretty-printed JSON.
  Framer(Format format, std::string_view head);
  /// For CSV. The lines before `first_line` are not records.
  Framer(CsvSyntax syntax, uint64_t first_line)
      : format_(Format::kCsv), newline_(syntax.newline), syntax_(syntax), first_line_(first_line) {}

  /// The offset in `text` at which a record begins, or kMore.
  size_t SkipGap(std::string_view text);
  /// The offset in `text` at which the record ends, or kMore.
  size_t FindEnd(std::string_view text);

  /// FindEnd for CSV, where a stray quote shows only later. `row` is therefore all the text since
  /// the record began, and `is_final` says that no more follows.
  size_t FindRowEnd(std::string_view row, bool is_final) {
    const CsvRowEnd end = FindCsvRowEnd(row, syntax_, is_final);
    state_.line += end.line_breaks;
    return end.offset;
  }

  Format format() const { return format_; }
  State& state() { return state_; }

 private:
  size_t FindDocumentEnd(std::string_view text);

  Format format_;
  char newline_ = '\n';
  State state_;
  CsvSyntax syntax_;
  uint64_t first_line_ = 1;

  // Within a JSON document:
  uint64_t depth_ = 0;
  bool started_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
  char previous_ = 0;
  char last_token_ = 0;
};

}  // namespace headrace
