#pragma once

// What we keep with a table beyond its rows. Each of our commits names one note, a file that is
// written first and never changed, so the note and the rows move together in every format.

#include "core/checkpoint.h"
#include "tables/table_log.h"

namespace headrace::tables {

/// A file of keys, among our own.
struct KeyFile {
  DataFile file;
  /// When its newest key was added, in milliseconds since 1970.
  int64_t added = 0;
};

struct PipelineNote {
  Checkpoint checkpoint{};
  uint64_t last_commit = 0;
  uint64_t dead_letters = 0;
  /// As in SinkProgress.
  bool is_rewound = false;
  /// While it has dead letters: its splits in the order in which they were met, and where in them
  /// each key last changed. A replay needs that to keep the original order.
  std::vector<std::string> splits{};
  std::vector<KeyFile> arrivals{};
};

struct Note {
  /// By name, which may be empty.
  std::map<std::string, PipelineNote> pipelines{};
  // As the table's columns are called:
  std::vector<std::string> key{};
  std::string order_by{};
  /// For each partition column that is the date of another, that other.
  std::map<std::string, std::string> dates{};
  /// The deleted keys, and the order of each delete.
  std::vector<KeyFile> tombstones{};
  /// The log position of the last truncate.
  std::string truncated_at{};
  /// The table has never had a row, and the types of its columns are only stand-ins.
  bool is_provisional = false;
  /// Commits whose input no source can give again: from a pipe, or of dead letters.
  uint64_t unrepeatable_commits = 0;
  /// The tickets that have been committed, and whose writers may not know that yet.
  std::vector<std::string> tickets{};
};

/// An empty note for 0.
Result<Note> ReadNote(const TableLog& log, int64_t id);
/// Returns its id, which follows that of the table's present note.
Result<int64_t> WriteNote(const TableLog& log, const Note& note);
/// Removes the notes and key files from before `cutoff` that no retained commit needs.
Status ExpireNotes(TableLog& log, Instant cutoff);

}  // namespace headrace::tables
