#pragma once

#include "core/sink.h"
#include "tables/merge.h"

namespace headrace::tables {

/// A commit whose data is durable, as any process can carry it out.
struct PreparedCommit {
  std::string ticket{};
  std::string pipeline{};
  CommitInfo info{};
  Operation operation = Operation::kAppend;
  /// Whether its moves start from an empty checkpoint.
  bool restarts = false;
  bool is_replay = false;
  /// Whether it replaces a schema of stand-ins, and no rows.
  bool is_first = false;
  TableLayout layout{};
  /// As in Note and PipelineNote.
  std::map<std::string, std::string> dates{};
  std::vector<std::string> splits{};
  std::string audit{};
  /// As in MergeTarget.
  bool is_from_log = false;
  /// New data files or, for a keyed table, the parts of a ChangeSpool.
  std::vector<DataFile> files{};
  std::vector<std::string> changes{};

  Result<std::string> ToText() const;
  static Result<PreparedCommit> FromText(const std::string& text);
};

/// What a writer keeps from one commit to the next.
struct WriterState {
  TableLog& log;
  FileLimits limits{};
  /// Zero keeps them for ever.
  std::chrono::milliseconds tombstone_retention{};
  RowCache cache{};
  /// Of the log's current snapshot.
  Note note{};
  int64_t note_id = 0;

  Status Refresh();
  /// Writes `next` and commits it with `change`. False if another commit came first.
  Result<bool> Commit(Change change, Note next);
};

/// Publishes the commit, trying again for as long as other writers get in first and it still
/// applies. If it no longer does, its files are discarded and the result says why.
Result<std::optional<Error>> CarryOut(WriterState& writer, Staging& staging,
                                      const ChangeSpool& spool, const PreparedCommit& commit);

/// Merges small files, if some partition has gathered enough of them.
Status Compact(WriterState& writer);

/// Forgets what is older than `retention`, and clears away what writers that died have left.
Status Clean(WriterState& writer, std::chrono::milliseconds retention);

}  // namespace headrace::tables
