#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace headrace {

using NumberBuffer = std::array<char, 32>;

/// A valid JSON number as JavaScript would print it after parsing, held in `buffer`. Nothing if
/// it must keep its own digits: a double would change its value, or it is an integer beyond
/// 2^53 - 1, where doubles no longer tell neighbours apart.
std::optional<std::string_view> CanonicalNumber(std::string_view literal, NumberBuffer& buffer);

}  // namespace headrace
