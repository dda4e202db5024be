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
                        std::optional<size_t> goal, Memo* memo) {
  Crew crew;
  for (size_t i = 0; i < pipeline.steps.size(); ++i) {
    Seat& seat = crew.seats_.emplace_back();
    if (!IsOnTheWay(pipeline, i, goal)) continue;
    if (memo != nullptr && memo->Covers(i)) seat.memo = memo;
    seat.is_muted = goal && i != *goal && seat.memo == nullptr;
    seat.shared = shared[i];
    if (!seat.shared) {
      HR_ASSIGN(seat.own, pipeline.steps[i]->NewWorker());
    }
  }
  return crew;
}

Status Crew::Process(StepWorker& worker, const Seat& seat, Journey& journey, size_t stage,
                     const Pulse& pulse) {
  const Records& input = journey.InputOf(stage);
  if (input.size() == 0 && !input.rows && !input.csv_layout) return {};
  if (seat.memo != nullptr && seat.memo->Recall(journey, stage)) return {};
  const MutedLog muted(seat.is_muted);
  const auto start = std::chrono::steady_clock::now();
  if (worker.wants_origins()) {
    std::vector<Origin> origins(input.size());
    for (uint32_t row = 0; row < origins.size(); ++row)
      origins[row] = journey.batch.origins[journey.SourceRow(stage, row)];
    worker.SetOrigins(journey.batch.split_name, origins);
  }
  HR_TRY(worker.Process(input, journey.steps[stage], pulse));
  journey.times[stage] = std::chrono::steady_clock::now() - start;
  if (Messages& made = journey.steps[stage].records.messages; !made.types)
    made.types = input.messages.types;
  if (seat.memo != nullptr) seat.memo->Keep(journey, stage);
  return {};
}

Status Crew::RunSteps(Journey& journey, bool in_turn, const StagePulse& pulse) const {
  for (size_t stage = 0; stage < seats_.size(); ++stage) {
    const Seat& seat = seats_[stage];
    const Pulse stage_pulse = [&] { return pulse(stage); };
    const auto process = [&](StepWorker& worker) {
      return Process(worker, seat, journey, stage, stage_pulse);
    };
    if (seat.own) HR_TRY(process(*seat.own));
    if (seat.shared)
      HR_TRY(seat.shared->Use(in_turn ? std::optional(journey.sequence) : std::nullopt, stage_pulse,
                              process));
  }
  return {};
}

}  // namespace headrace
