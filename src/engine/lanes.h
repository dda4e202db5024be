#pragma once

#include <optional>

#include "engine/committer.h"
#include "engine/memo.h"
#include "engine/run.h"

namespace headrace {

/// One trip through the source.
struct Pass {
  /// Makes it a rehearsal, which goes only as far as this stage and delivers nothing.
  std::optional<size_t> goal{};
  /// A rehearsal can stop once it has read this much.
  uint64_t enough_bytes = UINT64_MAX;
  /// Whether a schema may prove too narrow. The pass then commits only where it is told to.
  bool is_provisional = false;
  /// What the run has committed, in this pass and any before it.
  Counts* committed = nullptr;
  /// It runs every step, and only the observer gets the result.
  bool is_trial = false;

  bool delivers() const { return !goal && !is_trial; }
};

/// What the passes of one run share.
struct Passes {
  Pipeline& pipeline;
  Committer& committer;
  Memo& memo;
  const RunObserver& observer;
};

struct PassResult {
  Counts counts{};
  bool read_everything = false;
  /// Of a rehearsal: the last rows that reached its goal.
  std::shared_ptr<const Rows> rows{};
};

/// The source is open. A pass that is no rehearsal ends with a commit.
Result<PassResult> RunLanes(const Passes& passes, const Pass& pass);

}  // namespace headrace
