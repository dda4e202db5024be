#pragma once

#include <string>
#include <vector>

#include "core/sink.h"

namespace headrace {

/// One commit of a folder sink. As text, it is both the prepared value and a line of the journal.
struct JournalEntry {
  CommitInfo commit;
  /// Whether the moves start from an empty checkpoint.
  bool restarts = false;
  std::vector<std::string> added{};
  std::vector<std::string> removed{};

  static Result<JournalEntry> Parse(std::string_view line);
  std::string ToLine() const;
};

/// A folder's record of one pipeline's commits. A commit has happened once its line is on disk.
class CommitJournal {
 public:
  /// Drops a last line that a crash cut short. The caller holds the folder's lock.
  Status Open(const fs::path& path);
  /// Durable on return. Refuses an entry that does not continue from the checkpoint.
  Status Append(const JournalEntry& entry);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const JournalEntry& last() const { return last_; }

 private:
  Status Apply(const JournalEntry& entry);
  Status Compact();

  fs::path path_;
  File file_;
  Checkpoint checkpoint_;
  JournalEntry last_;
};

}  // namespace headrace
