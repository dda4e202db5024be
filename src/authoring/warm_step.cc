#include "authoring/warm_step.h"

#include <mutex>
#include <utility>

#include "authoring/wrapped_step.h"

namespace headrace::authoring {
namespace {

class WarmStep final : public WrappedStep {
 public:
  WarmStep(std::unique_ptr<Step> step, bool keeps_state)
      : WrappedStep(std::move(step)), keeps_state_(keeps_state) {}

  /// So that learning a schema does not call the code twice, which its globals would show.
  bool has_effects() const override { return keeps_state_; }
  void ForgetGlobals() override {}

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    std::unique_ptr<StepWorker> worker = Swap(nullptr);
    if (!worker) {
      HR_ASSIGN(worker, WrappedStep::NewWorker());
    }
    return std::make_unique<Loan>(*this, std::move(worker));
  }

 private:
  class Loan final : public WrappedWorker {
   public:
    Loan(WarmStep& owner, std::unique_ptr<StepWorker> worker)
        : WrappedWorker(std::move(worker)), owner_(owner) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() override {
      if (is_sound_) owner_.Swap(Release());
    }

    Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
      const Status processed = WrappedWorker::Process(input, output, pulse);
      is_sound_ = is_sound_ && processed.ok();
      return processed;
    }

   private:
    WarmStep& owner_;
    bool is_sound_ = true;
  };

  std::unique_ptr<StepWorker> Swap(std::unique_ptr<StepWorker> worker) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(idle_, std::move(worker));
  }

  bool keeps_state_;
  std::mutex mutex_;
  std::unique_ptr<StepWorker> idle_;
};

}  // namespace

void KeepHostsWarm(Pipeline& pipeline, bool keeps_state) {
  for (std::unique_ptr<Step>& step : pipeline.steps) {
    const bool may_have_state = step->is_serial() || step->has_effects();
    if (WrappedStep::Suits(*step) && (keeps_state || !may_have_state))
      step = std::make_unique<WarmStep>(std::move(step), may_have_state);
  }
}

}  // namespace headrace::authoring
