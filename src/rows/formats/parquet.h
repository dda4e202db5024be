#pragma once

#include <string_view>

namespace headrace {

/// Most readers refuse a Parquet file with no columns, so such a file gets this one, of nulls.
inline constexpr std::string_view kParquetPlaceholder = "_no_columns";

}  // namespace headrace
