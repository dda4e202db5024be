#include "engine/crew.h"

#include "core/log.h"

namespace headrace {

Status SharedWorker::Use(std::optional<uint64_t> sequence, const Pulse& pulse,
                         const std::function<Status(StepWorker&)>& work) {
  constexpr std::chrono::milliseconds kTick(20);
  std::unique_lock lock(mutex_);
  // The turn never comes if the run has failed, which the pulse reports.
  while (!turn_changed_.wait_for(lock, kTick,
                                 [&] { return !is_busy_ && sequence.value_or(next_) == next_; })) {
    lock.unlock();
    HR_TRY(pulse());
    lock.lock();
  }
  is_busy_ = true;
  lock.unlock();
  const Status worked = work(*worker_);
  lock.lock();
  is_busy_ = false;
  if (sequence && worked.ok()) ++next_;
  turn_changed_.notify_all();
  return worked;
}

bool IsOnTheWay(const Pipeline& pipeline, size_t step, std::optional<size_t> goal) {
  return !goal || step == *goal || pipeline.Feeds(step + 1, *goal);
}

Result<Crew> Crew::Hire(const Pipeline& pipeline, const SharedWorkers& shared,
                        std::optional<size_t> goal) {
  Crew crew;
  for (size_t i = 0; i < pipeline.steps.size(); ++i) {
    Seat& seat = crew.seats_.emplace_back();
    if (!IsOnTheWay(pipeline, i, goal)) continue;
    seat.is_muted = goal && i != *goal;
    seat.shared = shared[i];
    if (!seat.shared) {
      HR_ASSIGN(seat.own, pipeline.steps[i]->NewWorker());
    }
  }
  return crew;
}

Status Crew::RunSteps(Journey& journey, bool in_turn, const StagePulse& pulse) const {
  for (size_t stage = 0; stage < seats_.size(); ++stage) {
    const Seat& seat = seats_[stage];
    const Pulse stage_pulse = [&] { return pulse(stage); };
    const auto process = [&](StepWorker& worker) {
      const MutedLog muted(seat.is_muted);
      const Records& input = journey.InputOf(stage);
      const bool is_nothing = input.size() == 0 && !input.rows && !input.csv_layout;
      if (is_nothing) return Status();
      const auto start = std::chrono::steady_clock::now();
      const Status processed = worker.Process(input, journey.steps[stage], stage_pulse);
      journey.times[stage] = std::chrono::steady_clock::now() - start;
      return processed;
    };
    if (seat.own) HR_TRY(process(*seat.own));
    if (seat.shared)
      HR_TRY(seat.shared->Use(in_turn ? std::optional(journey.sequence) : std::nullopt, stage_pulse,
                              process));
  }
  return {};
}

}  // namespace headrace
