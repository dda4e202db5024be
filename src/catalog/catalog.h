#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "catalog/dead_letter.h"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}  // namespace SQLite

namespace headrace {

struct PipelineRecord {
  int64_t id = 0;
  /// Its name, or what stands for one.
  std::string key;
  /// JSON from which to build it again.
  std::string recipe{};
  uint64_t last_commit = 0;
};

/// A sink's part in a commit that has been decided but not yet carried out.
struct PendingCommit {
  std::string sink;
  std::string prepared;
  /// For the catalog's checkpoint of this sink. Empty if it keeps none.
  Moves moves{};
};

/// A call that a commit owes a hook.
struct OwedCall {
  std::string hook;
  uint64_t commit;
  /// As Hook::Run takes it.
  std::string event;
  /// The name of the file that holds the commit's rows, or empty.
  std::string rows;
  /// Set by the catalog.
  int64_t id = 0;
};

/// Records that a stage has passed, as the source read them, by the stage's index.
using Samples = std::map<size_t, std::vector<StoredRecord>>;

/// One commit's changes to the catalog, beside the staged dead letters.
struct Decision {
  int64_t pipeline;
  uint64_t id;
  /// Empty leaves the stored one.
  std::string recipe{};
  /// Ranges of records that every sink has just been offered. Their earlier letters are settled.
  Moves covered{};
  /// Letters that have just been replayed.
  std::vector<int64_t> replayed{};
  Samples samples{};
  /// What each step that infers a schema has learnt.
  std::map<std::string, std::string> schemas{};
  std::vector<OwedCall> calls{};
};

/// The state folder's database. One thread at a time uses a Catalog; processes may share the
/// folder.
class Catalog {
 public:
  static bool Exists(const fs::path& state);
  /// Creates the folder if need be, for its owner alone.
  static Result<std::unique_ptr<Catalog>> Open(const fs::path& state);
  ~Catalog();

  Result<std::vector<PipelineRecord>> Pipelines();
  /// Adds the pipeline if it is new.
  Result<PipelineRecord> Register(const std::string& key);
  /// The file to lock while changing a pipeline.
  Result<File> OpenLock(const PipelineRecord& pipeline) const;

  Result<Checkpoint> CheckpointOf(int64_t pipeline, const std::string& sink);
  Result<Samples> SamplesOf(int64_t pipeline);
  /// Empty if there is none.
  Result<std::string> SchemaOf(int64_t pipeline, const std::string& step);
  /// Forgets the checkpoints, the samples and the calls that are owed, but no dead letter.
  Status Reset(int64_t pipeline);

  /// Holds letters for the next Decide. They vanish if the process does.
  Status Stage(std::vector<DeadLetter> letters);
  Status Unstage();

  /// Given the number of dead letters that the commit leaves, prepares the sinks.
  using PrepareSinks = std::function<Result<std::vector<PendingCommit>>(uint64_t dead_letters)>;
  /// The commit point: durably records the staged letters, `decision` and the prepared sinks, or
  /// none of them.
  Status Decide(const Decision& decision, const PrepareSinks& prepare);
  Result<std::vector<PendingCommit>> Pending(int64_t pipeline);
  /// The sink has committed.
  Status Complete(int64_t pipeline, const PendingCommit& commit);

  /// The oldest first.
  Result<std::vector<OwedCall>> OwedCalls(int64_t pipeline);
  Status ForgetCall(int64_t id);

  /// In the order of their records: splits as they first failed, then by position.
  Result<std::vector<int64_t>> FindLetters(const LetterFilter& filter);
  /// Passes over any that have gone.
  Status ReadLetters(std::span<const int64_t> ids, const std::function<Status(DeadLetter&)>& take);
  /// Passes the original bytes to `take`, in pieces.
  Status ReadOriginal(const DeadLetter& letter,
                      const std::function<Status(std::string_view)>& take);
  Status Discard(const std::vector<int64_t>& ids);

 private:
  Catalog(fs::path state, std::unique_ptr<SQLite::Database> database);

  /// Runs `body`, turning SQLite's exceptions into errors.
  template <typename Body>
  auto Access(Body&& body) -> decltype(body());
  Status Migrate();
  void SpillHeldLetters();
  Status SettleLetters(const Decision& decision);
  Status StoreOverflow(int64_t pipeline, const DeadLetter& letter);
  Checkpoint ReadCheckpoint(int64_t pipeline, const std::string& sink);

  fs::path state_;
  std::unique_ptr<SQLite::Database> database_;
  std::vector<DeadLetter> held_;
  size_t held_bytes_ = 0;
  std::map<std::string, std::string> staged_layouts_;
  std::vector<DeadLetter> staged_overflows_;
};

}  // namespace headrace
