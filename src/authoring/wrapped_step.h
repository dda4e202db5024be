#pragma once

// Bases for a step and a worker that change little about another's.

#include <memory>
#include <utility>

#include "core/step.h"

namespace headrace::authoring {

class WrappedStep : public Step {
 public:
  explicit WrappedStep(std::unique_ptr<Step> step) : step_(std::move(step)) {}

  const std::string& name() const override { return step_->name(); }
  const std::string& version() const override { return step_->version(); }
  std::vector<std::string> Describe() const override { return step_->Describe(); }
  Shape input_shape() const override { return step_->input_shape(); }
  Shape output_shape() const override { return step_->output_shape(); }
  bool is_serial() const override { return step_->is_serial(); }
  size_t width() const override { return step_->width(); }
  bool has_steady_schema() const override { return step_->has_steady_schema(); }
  bool has_effects() const override { return step_->has_effects(); }
  void ForgetGlobals() override { step_->ForgetGlobals(); }
  Result<std::unique_ptr<StepWorker>> NewWorker() override { return step_->NewWorker(); }

  /// Only code that takes a batch at a time can be wrapped.
  static bool Suits(Step& step) {
    return !step.version().empty() && step.learner() == nullptr && !step.is_set_wide();
  }

 private:
  std::unique_ptr<Step> step_;
};

class WrappedWorker : public StepWorker {
 public:
  explicit WrappedWorker(std::unique_ptr<StepWorker> worker) : worker_(std::move(worker)) {}

  bool wants_origins() const override { return worker_->wants_origins(); }
  void SetOrigins(const std::string& split_name, std::span<const Origin> origins) override {
    worker_->SetOrigins(split_name, origins);
  }
  Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
    return worker_->Process(input, output, pulse);
  }

 protected:
  std::unique_ptr<StepWorker> Release() { return std::move(worker_); }

 private:
  std::unique_ptr<StepWorker> worker_;
};

}  // namespace headrace::authoring
