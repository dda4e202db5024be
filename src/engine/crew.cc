#include "engine/crew.h"

namespace headrace {

Status SharedWorker::Process(std::optional<uint64_t> sequence, const Messages& input,
                             StepOutput& output, const Pulse& pulse) {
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
  const Status processed = worker_->Process(input, output, pulse);
  lock.lock();
  is_busy_ = false;
  if (sequence && processed.ok()) ++next_;
  turn_changed_.notify_all();
  return processed;
}

Result<Crew> Crew::Hire(const Pipeline& pipeline, const SharedWorkers& shared, size_t steps) {
  Crew crew;
  for (size_t i = 0; i < steps; ++i) {
    Seat& seat = crew.seats_.emplace_back();
    seat.shared = i < shared.size() ? shared[i].get() : nullptr;
    if (seat.shared == nullptr) {
      HR_ASSIGN(seat.own, pipeline.steps[i]->NewWorker());
    }
  }
  return crew;
}

Status Crew::RunSteps(Journey& journey, bool in_turn, const StagePulse& pulse) const {
  const Messages none;
  for (size_t stage = 0; stage < seats_.size(); ++stage) {
    const Messages& input = stage < journey.batch.first_step ? none : journey.InputOf(stage);
    const Pulse stage_pulse = [&] { return pulse(stage); };
    const Seat& seat = seats_[stage];
    if (seat.own) {
      HR_TRY(seat.own->Process(input, journey.steps[stage], stage_pulse));
    } else {
      const auto sequence = in_turn ? std::optional(journey.sequence) : std::nullopt;
      HR_TRY(seat.shared->Process(sequence, input, journey.steps[stage], stage_pulse));
    }
  }
  return {};
}

}  // namespace headrace
