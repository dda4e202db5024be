#pragma once

// Dates and times as text. Nothing here depends on the locale or the time zone.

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
/// Nanoseconds since midnight.
std::optional<int64_t> ParseTimeOfDay(std::string_view text);

// In ISO 8601, with as many thousandths, millionths or billionths as the value needs.
void AppendDate(int64_t days, std::string& out);
void AppendTimeOfDay(int64_t ticks, int64_t ticks_per_second, std::string& out);
void AppendTimestamp(int64_t ticks, int64_t ticks_per_second, std::string& out);

}  // namespace headrace
