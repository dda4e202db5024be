#pragma once

// Data files as the bodies of `add` and `remove` actions. All of these throw on malformed ones.

#include "tables/table_log.h"

namespace headrace::tables::delta {

/// An action's path as DataFile has it. `root` is the URI of the table.
std::string PathOf(const Json& action, const std::string& root);
/// Negative if it is not recorded.
int64_t RowsOf(const Json& add);

/// The file keeps the action as its `extra`.
Result<DataFile> ReadAdd(Json add, const TableLayout& layout, const std::string& root);
Json WriteAdd(const DataFile& file, const TableLayout& layout, bool changes_data, Instant now);
/// `file` is from ReadAdd.
Json WriteRemove(const DataFile& file, bool changes_data, Instant now);

}  // namespace headrace::tables::delta
