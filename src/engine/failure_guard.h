#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "catalog/catalog.h"
#include "engine/journey.h"

namespace headrace {

/// Tells broken code from a run of bad records. When a stage fails on 90 of 100 records in a row,
/// it tries records that the stage passed before: if those fail too, or there are none, the code
/// is at fault. Sees batches in the order of the source, from one thread at a time.
class FailureGuard {
 public:
  /// Runs source records as far as `stage` and returns how many fail. With `live`, code that keeps
  /// state is tried as it stands, which can disturb it; otherwise it is loaded afresh.
  using Probe = std::function<Result<size_t>(size_t stage, const std::vector<StoredRecord>& records,
                                             bool live)>;

  FailureGuard(const Pipeline& pipeline, Samples stored, Probe probe);

  /// Looks at the stage's input rows before `done` that it has not seen yet.
  Status Observe(const Journey& journey, size_t stage, size_t done);
  Status Observe(const Journey& journey);

  /// Whether a stage is failing but has not yet seen enough records for a verdict.
  bool is_undecided() const;
  /// Checks again on any stage that is still failing. Returns new samples to store.
  Result<Samples> BeforeCommit();

 private:
  struct Watch {
    /// Records are numbered from 1 as the stage sees them.
    uint64_t seen = 0;
    std::deque<uint64_t> recent_failures;
    std::optional<Error> last_error;
    bool is_failing = false;

    std::vector<StoredRecord> stored;
    std::vector<std::pair<uint64_t, StoredRecord>> passed;
    std::optional<uint64_t> first_pass;
    size_t passed_saved = 0;

    // How far into the present batch:
    uint64_t sequence = 0;
    size_t row = 0;
  };

  Status ObserveFiles(const Batch& batch);
  Status Judge(size_t stage, bool live);

  const Pipeline& pipeline_;
  Probe probe_;
  std::vector<Watch> watches_;
  // Of the source's Parser:
  uint64_t refused_files_ = 0;
  bool has_parsed_ = false;
};

}  // namespace headrace
