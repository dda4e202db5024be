#pragma once

#include <array>

#include "formats/csv_layout.h"
#include "rows/columns/column.h"
#include "rows/columns/seen.h"

namespace headrace {

/// How a column's numbers and dates are written, as far as that is known.
struct Spelling {
  /// '.', ',' or 0.
  char decimal_mark = 0;
  DateOrder date_order = DateOrder::kUnknown;

  /// What the user has stated.
  static Spelling Of(const CsvLayout& layout);
};

/// What CSV rows have shown of one column.
struct CsvColumn {
  std::string name{};
  /// With decimal points and days first, and with decimal commas and months first.
  std::array<Seen, 2> readings{};
  /// Whether both have read a cell, and disagreed.
  bool is_ambiguous = false;
  /// Whether the second has read a comma in a comma-separated file, where it may be a list.
  bool has_doubtful_comma = false;
  /// Whether a cell has been `""` or only spaces, which is null in any column but one of text.
  bool has_blank = false;
  /// Whether a cell has come that only that reading takes: in any run, and in this one.
  std::array<bool, 2> was_shown{};
  std::array<bool, 2> is_shown{};
  TypePtr published{};

  /// Takes in a cell that is not null.
  void Add(std::string_view cell, const CsvLayout& layout);
  /// Null if its cells do not suit the published type.
  TypePtr Type() const;
  /// Fixes the present type as the published one.
  void Publish();
  /// `stated`, with what the cells have settled.
  Spelling SpellingGiven(Spelling stated) const;
  /// The option that would give it a type, if it is text only for want of that.
  std::string_view OpenQuestion() const;
  /// Whether it is text only because its cells so far have been blank.
  bool is_only_blank() const { return has_blank && readings[0].kinds == 0; }
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CsvColumn, name, readings, is_ambiguous, has_doubtful_comma,
                                   has_blank, was_shown)

/// Adds a cell that is not null to a column that is not text. False if it does not fit.
bool AppendCell(std::string_view cell, const CsvLayout& layout, Spelling spelling, bool is_declared,
                Column& column);

}  // namespace headrace
