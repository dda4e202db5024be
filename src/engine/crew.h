#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/journey.h"

namespace headrace {

/// The one worker of a serial step, which lanes use in the order of their batches.
class SharedWorker {
 public:
  explicit SharedWorker(std::unique_ptr<StepWorker> worker) : worker_(std::move(worker)) {}

  /// Waits for the batch's turn. With no sequence, takes the worker whenever it is free.
  Status Process(std::optional<uint64_t> sequence, const Messages& input, StepOutput& output,
                 const Pulse& pulse);

 private:
  std::unique_ptr<StepWorker> worker_;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  uint64_t next_ = 0;
  bool is_busy_ = false;
};

/// By step; null where each lane has a worker of its own.
using SharedWorkers = std::vector<std::unique_ptr<SharedWorker>>;

/// The workers that take one lane's batches through the steps.
class Crew {
 public:
  using StagePulse = std::function<Status(size_t stage)>;

  /// Loads the code of each of the first `steps` steps that has no shared worker.
  static Result<Crew> Hire(const Pipeline& pipeline, const SharedWorkers& shared, size_t steps);

  /// `in_turn` is false for a batch that is no part of the source's sequence.
  Status RunSteps(Journey& journey, bool in_turn, const StagePulse& pulse) const;

 private:
  struct Seat {
    std::unique_ptr<StepWorker> own;
    SharedWorker* shared = nullptr;
  };

  std::vector<Seat> seats_;
};

}  // namespace headrace
