#pragma once

#include <string>
#include <vector>

#include "core/sink.h"
#include "storage/store.h"

namespace headrace {

/// One commit of a folder sink. As text, it is both the prepared value and a line of the journal.
struct JournalEntry {
  CommitInfo commit;
  /// Whether the moves start from an empty checkpoint.
  bool restarts = false;
  std::vector<std::string> added{};
  std::vector<std::string> removed{};
  std::vector<std::string> partition_by{};

  static Result<JournalEntry> Parse(std::string_view line);
  std::string ToLine() const;
};

/// A folder's record of one pipeline's commits. A commit has happened once its line is stored.
class CommitJournal {
 public:
  /// The caller holds `lease`, which like `store` outlives the journal.
  static Result<std::unique_ptr<CommitJournal>> Open(Store& store, const std::string& path,
                                                     Lease& lease);

  virtual ~CommitJournal() = default;

  /// Durable on return. Refuses an entry that does not continue from the checkpoint.
  Status Append(const JournalEntry& entry);
  /// Makes sure that no earlier writer, however long it has been stalled, can still Append.
  virtual Status Fence() { return {}; }

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const JournalEntry& last() const { return last_; }

 protected:
  Status Apply(const JournalEntry& entry);
  /// One entry that can stand for all so far.
  JournalEntry Summary() const;

 private:
  virtual Status Load() = 0;
  virtual Status StoreLast() = 0;

  Checkpoint checkpoint_;
  JournalEntry last_;
};

}  // namespace headrace
