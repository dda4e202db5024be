#include "authoring/warm_step.h"

#include <mutex>
#include <utility>

namespace headrace::authoring {
namespace {

class WarmStep final : public Step {
 public:
  WarmStep(std::unique_ptr<Step> step, bool keeps_state)
      : step_(std::move(step)), keeps_state_(keeps_state) {}

  const std::string& name() const override { return step_->name(); }
  const std::string& version() const override { return step_->version(); }
  std::vector<std::string> Describe() const override { return step_->Describe(); }
  Shape input_shape() const override { return step_->input_shape(); }
  Shape output_shape() const override { return step_->output_shape(); }
  bool is_serial() const override { return step_->is_serial(); }
  size_t width() const override { return step_->width(); }
  /// So that learning a schema does not call the code twice, which its globals would show.
  bool has_effects() const override { return keeps_state_; }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    std::unique_ptr<StepWorker> worker = Swap(nullptr);
    if (!worker) {
      HR_ASSIGN(worker, step_->NewWorker());
    }
    return std::make_unique<Loan>(*this, std::move(worker));
  }

 private:
  class Loan final : public StepWorker {
   public:
    Loan(WarmStep& owner, std::unique_ptr<StepWorker> worker)
        : owner_(owner), worker_(std::move(worker)) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() override {
      if (is_sound_) owner_.Swap(std::move(worker_));
    }

    bool wants_origins() const override { return worker_->wants_origins(); }
    void SetOrigins(const std::string& split_name, std::span<const Origin> origins) override {
      worker_->SetOrigins(split_name, origins);
    }

    Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
      const Status processed = worker_->Process(input, output, pulse);
      is_sound_ = is_sound_ && processed.ok();
      return processed;
    }

   private:
    WarmStep& owner_;
    std::unique_ptr<StepWorker> worker_;
    bool is_sound_ = true;
  };

  std::unique_ptr<StepWorker> Swap(std::unique_ptr<StepWorker> worker) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(idle_, std::move(worker));
  }

  std::unique_ptr<Step> step_;
  bool keeps_state_;
  std::mutex mutex_;
  std::unique_ptr<StepWorker> idle_;
};

}  // namespace

void KeepHostsWarm(Pipeline& pipeline, bool keeps_state) {
  for (std::unique_ptr<Step>& step : pipeline.steps) {
    const bool is_code = !step->version().empty() && step->learner() == nullptr;
    const bool may_have_state = step->is_serial() || step->has_effects();
    if (is_code && !step->is_set_wide() && (keeps_state || !may_have_state))
      step = std::make_unique<WarmStep>(std::move(step), may_have_state);
  }
}

}  // namespace headrace::authoring
