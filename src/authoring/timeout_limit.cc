#include "authoring/timeout_limit.h"

#include <atomic>
#include <mutex>

#include "authoring/wrapped_step.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

using Tally = std::atomic<uint64_t>;

/// In the words of ExplainSilence, in steps/host_watch.cc.
bool IsTimeout(const Error& error) {
  return error.message.starts_with("the code ran past its time limit");
}

class ImpatientStep final : public WrappedStep {
 public:
  ImpatientStep(std::unique_ptr<Step> step, uint64_t max_timeouts, std::string advice)
      : WrappedStep(std::move(step)), max_timeouts_(max_timeouts), advice_(std::move(advice)) {}

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    HR_ASSIGN(std::unique_ptr<StepWorker> worker, WrappedStep::NewWorker());
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Tally> tally = tally_.lock();
    if (!tally) tally_ = tally = std::make_shared<Tally>(0);
    return std::make_unique<Worker>(*this, std::move(worker), std::move(tally));
  }

 private:
  class Worker final : public WrappedWorker {
   public:
    Worker(const ImpatientStep& step, std::unique_ptr<StepWorker> worker,
           std::shared_ptr<Tally> timeouts)
        : WrappedWorker(std::move(worker)), step_(step), timeouts_(std::move(timeouts)) {}

    Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
      size_t seen = 0;
      const Pulse counting_pulse = [&]() -> Status {
        for (; seen < output.failures.size(); ++seen) {
          const Error& error = output.failures[seen].error;
          if (IsTimeout(error) && ++*timeouts_ > step_.max_timeouts_) return step_.GiveUp(error);
        }
        return pulse();
      };
      HR_TRY(WrappedWorker::Process(input, output, counting_pulse));
      return counting_pulse();
    }

   private:
    const ImpatientStep& step_;
    std::shared_ptr<Tally> timeouts_;
  };

  Error GiveUp(const Error& last) const {
    return Failed("{} ran past its time limit on {}, so the rest were not tried", name(),
                  Count(max_timeouts_ + 1, "record"))
        .Hint("{}{}", last.hint, advice_);
  }

  uint64_t max_timeouts_;
  std::string advice_;
  std::mutex mutex_;
  /// It goes with the workers of a pass, so a record that a rehearsal tried does not count twice.
  std::weak_ptr<Tally> tally_;
};

}  // namespace

void LimitTimeouts(Pipeline& pipeline, uint64_t max_timeouts, const std::string& advice) {
  for (std::unique_ptr<Step>& step : pipeline.steps) {
    if (WrappedStep::Suits(*step))
      step = std::make_unique<ImpatientStep>(std::move(step), max_timeouts, advice);
  }
}

}  // namespace headrace::authoring
