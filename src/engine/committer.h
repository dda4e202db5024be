#pragma once

#include <memory>
#include <vector>

#include "catalog/catalog.h"
#include "engine/hook_calls.h"
#include "engine/journey.h"

namespace headrace {

/// The commit protocol, for all of a pipeline's sinks:
///
/// 1. Each sink prepares: its data is durable and invisible.
/// 2. One catalog transaction records the prepared values and the dead letters. That decides it.
/// 3. Each sink commits, the source is acknowledged, and the hooks are called.
///
/// After a crash, Open carries out a decided commit and the sinks discard an undecided one.
/// A run that has no checkpoint and no dead letter leaves no state at all.
/// One thread at a time calls it.
class Committer {
 public:
  explicit Committer(Pipeline& pipeline)
      : pipeline_(pipeline), progress_(pipeline.sinks.size()), hook_calls_(pipeline) {}

  /// Recovers, and readies the sinks.
  Status Open();
  /// Where the sinks left off.
  Status OpenSource(bool quiet);
  /// Forgets all that has been added since the last commit. No lane may be running.
  Status TakeBack();
  /// Sets a step's Learner to what the pipeline's earlier commits hold.
  Status RestoreLearner(size_t step);

  /// Thread-safe: tells a new journey what its sinks have from earlier runs.
  void MarkHeld(Journey& journey) const;
  Result<Samples> StoredSamples();

  /// Writes a journey's records and stages its dead letters. Returns those.
  Result<std::vector<DeadLetter>> Add(const Journey& journey);

  bool has_uncommitted() const { return has_uncommitted_; }
  bool has_committed() const { return has_committed_; }
  Status Commit(Samples samples, bool is_last);
  /// Fails if a hook is still owed a call.
  const Status& hooks_outcome() const { return hook_calls_.outcome(); }

 private:
  struct Progress {
    /// As the run began; constant after Open.
    Checkpoint start;
    Checkpoint committed;
    Moves moves;
    /// What a Resume::kFromSink sink really holds, and the catalog's notes of how far beyond that
    /// the source has got with no row for it. Each note's cursor is a Move.
    Checkpoint held;
    Checkpoint notes;
    /// It lacks the pipeline's last commit, as a table does that has been restored.
    bool is_rewound = false;
  };

  Status OpenCatalog();
  /// Also finishes any commit that another run decided and did not carry out.
  Result<File> LockForCommit();
  Status BeginSink(size_t index);
  Status ReadNotes(size_t index);
  Moves NoteMoves(Progress& sink, bool is_held) const;
  std::string LearnerKey(size_t step) const;
  Result<std::vector<PendingCommit>> PrepareSinks(uint64_t dead_letters, bool is_last);
  Status CarryOut(const PendingCommit& commit);

  Pipeline& pipeline_;
  std::vector<Progress> progress_;
  HookCalls hook_calls_;
  std::optional<Pause> pause_;
  bool is_resumable_ = false;
  bool has_committed_ = false;
  /// Until the first commit has forgotten the checkpoint.
  bool resets_ = false;
  uint64_t last_commit_ = 0;

  std::unique_ptr<Catalog> catalog_;
  PipelineRecord record_;
  File lock_;

  bool has_uncommitted_ = false;
  Moves covered_;
  std::vector<int64_t> replayed_;
};

}  // namespace headrace
