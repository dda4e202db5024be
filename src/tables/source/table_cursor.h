#pragma once

#include "core/checkpoint.h"
#include "tables/table.h"

namespace headrace::tables {

/// A commit, told apart from one of the same name in a table that has replaced this one.
struct CommitMark {
  /// Empty for the time before the first commit.
  std::string commit{};
  std::string files_hash{};

  static CommitMark Of(const Snapshot& snapshot);
  /// Fails if the commit has expired, or is not what it was.
  Result<Snapshot> Find(TableLog& log) const;

  bool operator==(const CommitMark&) const = default;
};

/// A table's Position: a place in the Difference between two commits.
struct TableCursor {
  static constexpr std::string_view kSplitPrefix = "table:";

  std::string format{};
  /// The options that open the table, apart from secrets.
  std::map<std::string, std::string> options{};
  CommitMark from{};
  CommitMark to{};
  /// Whether the Difference has deleted rows.
  bool has_deletes = false;
  /// The split's records before this Difference.
  uint64_t base = 0;
  /// Rows of the Difference.
  uint64_t done = 0;
  bool is_finished = false;

  static Result<TableCursor> From(const Position& position);
  Position ToPosition() const;

  /// Whether the table still has all that it takes to go on from here.
  Status CheckResumable(TableLog& log) const;
};

/// The snapshot of `commit`, or the newest if that is empty. Fails if there is no table.
Result<Snapshot> SnapshotAt(TableLog& log, const std::string& commit);

/// Opens and refreshes the table that `settings` name: kPathOption, and the options of `format`.
Result<Table> OpenTable(std::string_view format, const Setting& settings);

}  // namespace headrace::tables
