#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/source.h"

namespace headrace {

/// What travels with one commit's data.
struct CommitInfo {
  /// Ascends within a pipeline, and stays the same when recovery repeats the commit.
  uint64_t id = 0;
  Moves moves{};
  /// The pipeline's dead letters once this commit is done.
  uint64_t dead_letters = 0;
  /// Whether the run ends with it.
  bool is_last = false;
};

/// What a transactional sink has kept of its commits.
struct SinkProgress {
  Checkpoint checkpoint{};
  uint64_t last_commit = 0;
  uint64_t dead_letters = 0;
  /// It has been put back to an earlier commit, and the pipeline has not committed since.
  bool is_rewound = false;
};

struct SinkStart {
  /// Forget the checkpoint.
  bool reset = false;
  /// Add to what is there even if the sink usually replaces it, as a replay must.
  bool keep_existing = false;
};

/// Records made ready for a sink.
struct Encoded {
  std::vector<Failure> rejected;  ///< Ascending by row.
  /// If it is set, it is told the records' split, and the Origin::record of each row.
  std::function<void(const std::string&, const std::function<uint64_t(uint32_t)>&)> trace{};
  /// Writes the others, still invisible. Called one at a time, in the order of the source.
  std::function<Status()> write;
};

/// Where records go. The calls come in this order:
///
///     Open, Commit of anything a crash left prepared, Begin, then rounds of
///     (Encode and write)..., Prepare, Commit
class Sink {
 public:
  enum class Resume : uint8_t {
    kNever,        ///< Gets all the input on every run, and keeps its checkpoint nowhere.
    kFromCatalog,  ///< The engine keeps its checkpoint, after each Commit: at least once.
    kFromSink,     ///< Keeps its checkpoint in its own commits, and is the authority on it.
  };

  virtual ~Sink() = default;

  /// The same on every run, and distinct from other sinks'.
  virtual const std::string& id() const = 0;
  virtual Resume resume() const = 0;
  /// kMessages or kRows.
  virtual Shape shape() const { return Shape::kMessages; }
  /// Whether what it writes is visible before Commit, and so cannot be taken back.
  virtual bool shows_writes() const { return false; }
  /// Whether a record replaces an earlier one of the same key, so that repeats do no harm.
  virtual bool is_keyed() const { return false; }
  /// Whether a second commit in one run would undo the first.
  virtual bool commits_once() const = 0;
  virtual std::optional<LocalOutput> local_output() const { return std::nullopt; }

  /// For a trial, instead of Open: looks at the destination and changes nothing. Encode may follow,
  /// to learn what would be rejected; its `write` is never called. A sink of messages must allow
  /// that even with no Probe, since tests reach no destination.
  virtual Status Probe() { return {}; }

  /// Claims the sink for the pipeline of this name, which may be empty.
  virtual Status Open(const std::string& pipeline) = 0;
  /// Clears away what was written and never prepared, by earlier runs or, when it is called again,
  /// by this one.
  virtual Result<SinkProgress> Begin(const SinkStart& start) = 0;

  /// Thread-safe. Rows before `first_row` are left out. Only a fault of the record itself is a
  /// rejection; an outage is a failed Status.
  virtual Result<Encoded> Encode(const Records& records, size_t first_row) = 0;

  /// Makes all that was written durable, and returns text from which any process can Commit it.
  /// With no rows a sink may keep nothing, not even its checkpoint, and the text is then empty.
  virtual Result<std::string> Prepare(const CommitInfo& commit) = 0;
  /// Makes it visible. Doing so twice is harmless.
  virtual Status Commit(const std::string& prepared) = 0;
};

}  // namespace headrace
