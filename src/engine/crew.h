#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/journey.h"
#include "engine/memo.h"

namespace headrace {

/// The one worker of a serial step, which lanes use in the order of their batches.
class SharedWorker {
 public:
  explicit SharedWorker(std::unique_ptr<StepWorker> worker) : worker_(std::move(worker)) {}

  /// Waits for the batch's turn. With no sequence, takes the worker whenever it is free.
  Status Use(std::optional<uint64_t> sequence, const Pulse& pulse,
             const std::function<Status(StepWorker&)>& work);

 private:
  std::unique_ptr<StepWorker> worker_;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  uint64_t next_ = 0;
  bool is_busy_ = false;
};

/// By step; null where each lane has a worker of its own.
using SharedWorkers = std::vector<std::shared_ptr<SharedWorker>>;

/// Whether a pass runs the step, if it goes only as far as the stage `goal`.
bool IsOnTheWay(const Pipeline& pipeline, size_t step, std::optional<size_t> goal);

/// The workers that take one lane's batches through the steps.
class Crew {
 public:
  using StagePulse = std::function<Status(size_t stage)>;

  /// Loads the code of each step that has no shared worker. With a `goal` it is a trial: only the
  /// steps on the way there run, and those before it log nothing that a later pass
  /// will. `memo` may be null.
  static Result<Crew> Hire(const Pipeline& pipeline, const SharedWorkers& shared,
                           std::optional<size_t> goal, Memo* memo);

  /// `in_turn` is false for a batch that is no part of the source's sequence.
  Status RunSteps(Journey& journey, bool in_turn, const StagePulse& pulse) const;

 private:
  struct Seat {
    std::unique_ptr<StepWorker> own;
    std::shared_ptr<SharedWorker> shared;
    bool is_muted = false;
    Memo* memo = nullptr;
  };

  static Status Process(StepWorker& worker, const Seat& seat, Journey& journey, size_t stage,
                        const Pulse& pulse);

  std::vector<Seat> seats_;
};

}  // namespace headrace
