#pragma once

// Files that remember something of keys, outside the table's rows: tombstones and arrivals.

#include "tables/notes.h"
#include "tables/staging.h"

namespace headrace::tables {

/// A key and two texts: a tombstone's order and log position, or an arrival and nothing.
struct KeyEntry {
  std::string_view key;
  std::string_view first;
  std::string_view second{};
};

/// Calls `take` with the entries of `file`, unless it can have no key from `low` to `high`.
Status ReadKeyFile(const TableLog& log, const KeyFile& file, std::string_view low,
                   std::string_view high, const std::function<void(const KeyEntry&)>& take);

/// Adds a file of `entries` to `files`, and merges those that have become many and small.
Status AddKeyFile(Staging& staging, const std::vector<KeyEntry>& entries,
                  std::vector<KeyFile>& files);

}  // namespace headrace::tables
