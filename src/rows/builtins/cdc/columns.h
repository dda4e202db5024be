#pragma once

// The columns that the cdc step adds to each row.

#include <string_view>

namespace headrace {

inline constexpr std::string_view kCdcPrefix = "_cdc_";
inline constexpr std::string_view kCdcOp = "_cdc_op";
inline constexpr std::string_view kCdcOrder = "_cdc_order";
inline constexpr std::string_view kCdcDeleted = "_cdc_deleted";
inline constexpr std::string_view kCdcUnchanged = "_cdc_unchanged";

}  // namespace headrace
