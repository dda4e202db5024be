#pragma once

#include <string_view>

namespace headrace {

/// Most readers refuse a Parquet file with no columns, so such a file gets this one, of nulls.
inline constexpr std::string_view kParquetPlaceholder = "_no_columns";

/// In a footer, and in the metadata of the rows that are to go under it: a JSON object with the
/// types of the columns whose values are in the names of the file's folders.
inline constexpr std::string_view kPartitionTypes = "headrace.partitions";

}  // namespace headrace
