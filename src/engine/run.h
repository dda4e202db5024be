#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "engine/journey.h"

namespace headrace {

/// How the caller follows a run. The engine calls these from one thread at a time.
struct RunObserver {
  /// After each batch, with the totals so far.
  std::function<void(const Counts&, std::optional<uint64_t> total_bytes)> on_progress{};
  std::function<void(const DeadLetter&)> on_dead_letter{};
  /// Each batch as it is delivered, in the order of the source. If a schema proves too narrow, a
  /// run delivers some again; a trial does not.
  std::function<Status(const Journey&)> on_batch{};
  /// Once set, the run commits what it has read if its sinks allow that, and then fails.
  const std::atomic<bool>* interrupted = nullptr;
};

/// Takes all of the source through the steps to the sinks.
Result<Counts> Run(Pipeline& pipeline, const RunObserver& observer);

/// Takes the source from its start through all the steps, for `on_batch`, and stops after
/// `enough_bytes`. Touches no sink and no state, and runs no hook.
Status RunTrial(Pipeline& pipeline, const RunObserver& observer,
                uint64_t enough_bytes = UINT64_MAX);

/// Some rows as the first sink would get them, or null if there are none. Touches no sink and no
/// state.
Result<std::shared_ptr<const Rows>> SampleRows(Pipeline& pipeline, const RunObserver& observer);

}  // namespace headrace
