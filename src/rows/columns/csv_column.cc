#include "rows/columns/csv_column.h"

#include <arrow/type.h>

#include "core/text.h"

namespace headrace {
namespace {

constexpr std::array kReadings{Spelling{'.', DateOrder::kDayFirst},
                               Spelling{',', DateOrder::kMonthFirst}};

Spelling Over(Spelling stated, Spelling assumed) {
  return {stated.decimal_mark != 0 ? stated.decimal_mark : assumed.decimal_mark,
          stated.date_order != DateOrder::kUnknown ? stated.date_order : assumed.date_order};
}

/// Points alone are taken for thousands only where semicolons suggest it, and not in an address.
bool MayHaveDecimalComma(std::string_view cell, const CsvLayout& layout) {
  const auto points = std::ranges::count(cell, '.');
  return points == 0 || !layout.decimal_mark.empty() || cell.find(',') != std::string_view::npos ||
         (layout.separator == ';' && points < 3);
}

}  // namespace

Spelling Spelling::Of(const CsvLayout& layout) {
  return {layout.decimal_mark.empty() ? '\0' : layout.decimal_mark.front(),
          layout.date_order.empty()    ? DateOrder::kUnknown
          : layout.date_order == "dmy" ? DateOrder::kDayFirst
                                       : DateOrder::kMonthFirst};
}

void CsvColumn::Add(std::string_view cell, const CsvLayout& layout) {
  if ((readings[0].kinds & readings[1].kinds & Seen::kText) != 0) return;
  cell = Trim(cell);
  has_blank = has_blank || cell.empty();
  if (cell.empty()) return;
  std::array<std::string, 2> meanings;
  for (size_t i = 0; i < readings.size(); ++i) {
    const Spelling spelling = Over(Spelling::Of(layout), kReadings[i]);
    const bool may_be_number = spelling.decimal_mark == '.' || MayHaveDecimalComma(cell, layout);
    if (may_be_number && Respell(cell, spelling.decimal_mark, meanings[i])) {
      readings[i].AddNumber(meanings[i]);
      has_doubtful_comma =
          has_doubtful_comma ||
          (i == 1 && layout.separator == ',' && layout.decimal_mark.empty() &&
           cell.find(',') != std::string_view::npos && cell.find('.') == std::string_view::npos);
    } else if (const std::optional<Moment> moment = ParseMoment(cell, spelling.date_order)) {
      readings[i].AddMoment(*moment);
      meanings[i] = std::to_string(moment->days);
    } else {
      const std::string word = Lowercase(cell.substr(0, 6));
      readings[i].kinds |= word == "true" || word == "false" ? Seen::kBoolean : Seen::kText;
      meanings[i].clear();
    }
  }
  if (meanings[0].empty() != meanings[1].empty())
    was_shown[meanings[0].empty() ? 1 : 0] = is_shown[meanings[0].empty() ? 1 : 0] = true;
  is_ambiguous =
      is_ambiguous || (!meanings[0].empty() && !meanings[1].empty() && meanings[0] != meanings[1]);
}

std::string_view CsvColumn::OpenQuestion() const {
  if (!readings[1].ScalarType() || !(readings[0].ScalarType() ? is_ambiguous : has_doubtful_comma))
    return "";
  return readings[1].kinds == Seen::kNumber ? "decimal_mark" : "date_order";
}

TypePtr CsvColumn::Type() const {
  if (is_only_blank()) return AfterPublishing(published, arrow::utf8());
  TypePtr type = readings[0].ScalarType();
  if (!type) type = readings[1].ScalarType();
  return AfterPublishing(published, type && OpenQuestion().empty() ? type : arrow::utf8());
}

void CsvColumn::Publish() {
  published = Type();
  if (published->id() == arrow::Type::STRING) readings.fill({.kinds = Seen::kText});
}

Spelling CsvColumn::SpellingGiven(Spelling stated) const {
  if (published) {
    // Today's files can come from elsewhere than the earlier ones, so their word comes first.
    const std::array<bool, 2>& shown = is_shown[0] || is_shown[1] ? is_shown : was_shown;
    return shown[0] == shown[1] ? stated : Over(stated, kReadings[shown[0] ? 0 : 1]);
  }
  if (!readings[1].ScalarType()) return Over(stated, kReadings[0]);
  return readings[0].ScalarType() ? stated : Over(stated, kReadings[1]);
}

bool AppendCell(std::string_view cell, const CsvLayout& layout, Spelling spelling, bool is_declared,
                Column& column) {
  if (!IsNumeric(column.id())) return column.AppendParsed(cell, is_declared, spelling.date_order);
  if (std::ranges::all_of(cell, IsDigit) && column.AppendParsed(cell, is_declared)) return true;
  std::string with_point;
  std::string with_comma;
  if (is_declared && cell.starts_with('+')) cell.remove_prefix(1);
  while (is_declared && cell.size() > 1 && cell[0] == '0' && IsDigit(cell[1]))
    cell.remove_prefix(1);
  const auto point = spelling.decimal_mark == ',' ? std::nullopt : Respell(cell, '.', with_point);
  const auto comma = spelling.decimal_mark == '.' || !MayHaveDecimalComma(cell, layout)
                         ? std::nullopt
                         : Respell(cell, ',', with_comma);
  // While the mark is open, a cell that only one reading takes is news to an inferred column.
  const bool is_clear =
      spelling.decimal_mark != 0 || point == comma || (is_declared && !(point && comma));
  if (point || comma) return is_clear && column.AppendParsed(point ? *point : *comma, is_declared);
  return is_declared && cell.find_first_of(".,") == std::string_view::npos &&
         column.AppendParsed(cell, is_declared);
}

}  // namespace headrace
