#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::authoring {

inline constexpr size_t kNoPartner = SIZE_MAX;

/// For records whose order means nothing: for each of `before`, the index of its partner in `after`
/// or kNoPartner. Equal records pair first. The rest pair by a key, if some fields tell the records
/// apart on both sides and mostly keep their values, and otherwise in the order of their text.
std::vector<size_t> PairRecords(std::span<const std::string_view> before,
                                std::span<const std::string_view> after,
                                std::span<const std::string> ignored);

}  // namespace headrace::authoring
