#pragma once

// Dates and times as text. Nothing here depends on the locale or the time zone.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

inline constexpr int64_t kSecondsPerDay = 86400;
inline constexpr int64_t kNanosPerSecond = 1'000'000'000;

/// How to read a date such as 03/04/2024.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

struct Moment {
  /// Since 1970, on the clock that it was written in.
  int64_t days = 0;
  int64_t nanos_of_day = 0;
  bool has_time = false;
  /// Seconds east of UTC.
  std::optional<int32_t> offset{};

  /// Since 1970 in UTC. Nothing if that would lose a fraction, or overflow.
  std::optional<int64_t> Ticks(int64_t ticks_per_second) const;
};

/// A date with a four-digit year, as 2024-04-03, 3.4.2024, 3 Apr 2024 or April 3, 2024, and then
/// perhaps a time and an offset.
std::optional<Moment> ParseMoment(std::string_view text, DateOrder order);
/// The commonest case of ParseMoment, inline: days since 1970 of exactly 2024-04-03.
[[gnu::always_inline]] inline std::optional<int32_t> IsoDate(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return {};
  uint32_t number = 0;
  for (const size_t i : {0, 1, 2, 3, 5, 6, 8, 9}) {
    const auto digit = static_cast<uint8_t>(text[i] - '0');
    if (digit > 9) return {};
    number = number * 10 + digit;
  }
  const std::chrono::year_month_day date(std::chrono::year(static_cast<int>(number / 10000)),
                                         std::chrono::month(number / 100 % 100),
                                         std::chrono::day(number % 100));
  if (!date.ok()) return {};
  return static_cast<int32_t>(std::chrono::sys_days(date).time_since_epoch().count());
}
/// Nanoseconds since midnight.
std::optional<int64_t> ParseTimeOfDay(std::string_view text);

// In ISO 8601, with as many thousandths, millionths or billionths as the value needs.
void AppendDate(int64_t days, std::string& out);
void AppendTimeOfDay(int64_t ticks, int64_t ticks_per_second, std::string& out);
void AppendTimestamp(int64_t ticks, int64_t ticks_per_second, std::string& out);

}  // namespace headrace
