#include "rows/columns/times.h"

#include <fmt/format.h>

#include <array>
#include <chrono>

#include "core/text.h"

namespace headrace {
namespace {

constexpr auto kMonths =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});
/// The calendar repeats after 400 years, which brings any date within std::chrono's range.
constexpr int64_t kDaysPerEra = 146097;

bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

class MomentParser {
 public:
  explicit MomentParser(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }

  std::optional<int64_t> Date(DateOrder order) {
    int year = -1;
    int month = MonthName();
    int day = -1;
    if (month > 0) {
      TakeAny(" -");
      day = Number(1, 2);
      const bool has_comma = TakeAny(",");
      if (TakeAny(" -") || has_comma) year = Number(4, 4);
    } else if (rest_.size() > 4 && IsDigit(rest_[2]) && IsDigit(rest_[1])) {
      year = Number(4, 4);
      const char mark = TakeAny("-/.");
      month = Number(1, 2);
      if (mark != 0 && TakeAny({&mark, 1})) day = Number(1, 2);
    } else {
      day = Number(1, 2);
      const char mark = TakeAny("-/. ");
      if (month = MonthName(); month < 0 && mark != ' ' && order != DateOrder::kUnknown) {
        month = Number(1, 2);
        if (order == DateOrder::kMonthFirst) std::swap(day, month);
      }
      if (mark != 0 && TakeAny({&mark, 1})) year = Number(4, 4);
    }
    if (year < 0 || month < 0 || day < 0) return {};
    const auto date = std::chrono::year(year) / month / day;
    if (!date.ok()) return {};
    return std::chrono::sys_days(date).time_since_epoch().count();
  }

  std::optional<int64_t> Time() {
    int hour = Number(1, 2);
    const int minute = TakeAny(":") ? Number(2, 2) : -1;
    const bool has_seconds = TakeAny(":");
    const int second = has_seconds ? Number(2, 2) : 0;
    int64_t nanos = 0;
    if (has_seconds && TakeAny(".,")) {
      const size_t before = rest_.size();
      nanos = Number(1, 9);
      for (size_t digits = before - rest_.size(); digits < 9; ++digits) nanos *= 10;
    }
    if (const bool is_pm = TakeWord("pm"); is_pm || TakeWord("am")) {
      hour = hour < 1 || hour > 12 ? -1 : (hour % 12) + (is_pm ? 12 : 0);
    }
    if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59 ||
        nanos < 0)
      return {};
    return ((hour * 3600 + minute * 60 + second) * kNanosPerSecond) + nanos;
  }

  std::optional<int32_t> Offset() {
    if (TakeAny("Zz") || TakeWord("utc") || TakeWord("gmt")) return 0;
    TakeAny(" ");
    const char sign = TakeAny("+-");
    const int hours = Number(2, 2);
    const int minutes = TakeAny(":") || !at_end() ? Number(2, 2) : 0;
    if (sign == 0 || hours < 0 || hours > 23 || minutes < 0 || minutes > 59) return {};
    return (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
  }

  /// The character that it took, or 0.
  char TakeAny(std::string_view choices) {
    for (const char choice : choices) {
      if (!rest_.starts_with(choice)) continue;
      rest_.remove_prefix(1);
      return choice;
    }
    return 0;
  }

 private:
  /// Negative if there are too few digits.
  int Number(size_t fewest, size_t most) {
    int number = 0;
    size_t count = 0;
    for (; count < most && count < rest_.size() && IsDigit(rest_[count]); ++count)
      number = number * 10 + (rest_[count] - '0');
    rest_.remove_prefix(count);
    return count < fewest ? -1 : number;
  }

  int MonthName() {
    size_t size = 0;
    while (size < rest_.size() && IsLetter(rest_[size])) ++size;
    if (size < 3) return -1;
    const std::string word = Lowercase(rest_.substr(0, size));
    for (size_t i = 0; i < kMonths.size(); ++i) {
      if (word != kMonths[i] && (size > 4 || !kMonths[i].starts_with(word))) continue;
      rest_.remove_prefix(size);
      return static_cast<int>(i) + 1;
    }
    return -1;
  }

  bool TakeWord(std::string_view word) {
    const size_t start = rest_.starts_with(' ') ? 1 : 0;
    if (rest_.size() < start + word.size() || Lowercase(rest_.substr(start, word.size())) != word)
      return false;
    rest_.remove_prefix(start + word.size());
    return true;
  }

  std::string_view rest_;
};

/// DuckDB and PostgreSQL keep the ends of a type's range for it.
bool AppendInfinity(int64_t number, int64_t largest, std::string& out) {
  if (number != largest && number != -largest) return false;
  out += number < 0 ? "-infinity" : "infinity";
  return true;
}

void AppendPadded(int64_t number, size_t width, std::string& out) {
  const fmt::format_int digits(number);
  out.append(width - std::min(width, digits.size()), '0').append(digits.data(), digits.size());
}

int64_t FloorDivide(int64_t number, int64_t divisor) {
  return (number / divisor) - (number % divisor < 0 ? 1 : 0);
}

}  // namespace

std::optional<int64_t> Moment::Ticks(int64_t ticks_per_second) const {
  const int64_t nanos_per_tick = kNanosPerSecond / ticks_per_second;
  const __int128_t ticks =
      (static_cast<__int128_t>((days * kSecondsPerDay) - offset.value_or(0)) * ticks_per_second) +
      (nanos_of_day / nanos_per_tick);
  if (nanos_of_day % nanos_per_tick != 0 || ticks != static_cast<int64_t>(ticks)) return {};
  return static_cast<int64_t>(ticks);
}

std::optional<Moment> ParseMoment(std::string_view text, DateOrder order) {
  MomentParser parser(text);
  const std::optional<int64_t> days = parser.Date(order);
  if (!days) return {};
  if (parser.at_end()) return Moment{*days};
  parser.TakeAny(",");
  const std::optional<int64_t> nanos = parser.TakeAny("Tt ") ? parser.Time() : std::nullopt;
  if (!nanos) return {};
  Moment moment{*days, *nanos, true};
  if (parser.at_end()) return moment;
  moment.offset = parser.Offset();
  return moment.offset && parser.at_end() ? std::optional(moment) : std::nullopt;
}

std::optional<int64_t> ParseTimeOfDay(std::string_view text) {
  MomentParser parser(text);
  const std::optional<int64_t> nanos = parser.Time();
  return parser.at_end() ? nanos : std::nullopt;
}

void AppendDate(int64_t days, std::string& out) {
  if (AppendInfinity(days, INT32_MAX, out)) return;
  const int64_t eras = FloorDivide(days, kDaysPerEra);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(days - (eras * kDaysPerEra)))};
  const int64_t year = static_cast<int>(date.year()) + (eras * 400);
  if (year < 0) out += '-';
  AppendPadded(std::abs(year), 4, out);
  AppendPadded(static_cast<unsigned>(date.month()), 2, out += '-');
  AppendPadded(static_cast<unsigned>(date.day()), 2, out += '-');
}

void AppendTimeOfDay(int64_t ticks, int64_t ticks_per_second, std::string& out) {
  if (ticks < 0) out += '-';
  const int64_t seconds = std::abs(ticks / ticks_per_second);
  AppendPadded(seconds / 3600, 2, out);
  AppendPadded(seconds / 60 % 60, 2, out += ':');
  AppendPadded(seconds % 60, 2, out += ':');
  int64_t fraction = std::abs(ticks % ticks_per_second) * (kNanosPerSecond / ticks_per_second);
  if (fraction == 0) return;
  size_t width = 9;
  for (; fraction % 1000 == 0; width -= 3) fraction /= 1000;
  AppendPadded(fraction, width, out += '.');
}

void AppendTimestamp(int64_t ticks, int64_t ticks_per_second, std::string& out) {
  if (AppendInfinity(ticks, INT64_MAX, out)) return;
  const int64_t ticks_per_day = kSecondsPerDay * ticks_per_second;
  const int64_t rest = ticks % ticks_per_day;
  AppendDate(FloorDivide(ticks, ticks_per_day), out);
  AppendTimeOfDay(rest < 0 ? rest + ticks_per_day : rest, ticks_per_second, out += 'T');
}

}  // namespace headrace
