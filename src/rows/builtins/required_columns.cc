// The check that the steps after cdc keep what a sink needs to apply changes.

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <atomic>

#include "core/earlier_steps.h"
#include "core/text.h"
#include "rows/builtins/array_step.h"
#include "rows/builtins/builtins.h"
#include "rows/builtins/cdc/columns.h"

namespace headrace {
namespace {

class RequiredColumnsStep final : public BuiltinStep, public Follower {
 public:
  RequiredColumnsStep(std::vector<std::string> columns, const std::string& owner)
      : BuiltinStep(owner, {}, {}), columns_(std::move(columns)) {}

  Status Follow(const EarlierSteps& earlier) override {
    for (const Step* step : earlier) {
      if (previous_ == nullptr) previous_ = dynamic_cast<const RequiredColumnsStep*>(step);
    }
    return {};
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<Worker>(*this);
  }

 private:
  class Worker final : public StepWorker {
   public:
    explicit Worker(RequiredColumnsStep& step) : step_(step) {}

    Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) override {
      if (!input.rows) return {};
      // A schema that was inferred from nothing has no columns.
      if (input.size() > 0) HR_TRY(step_.Check(*input.rows->batch()->schema()));
      PassAll(input, output);
      return {};
    }

   private:
    RequiredColumnsStep& step_;
  };

  Status Check(const arrow::Schema& schema) {
    const auto has = [&](const std::string& name) {
      return !schema.GetAllFieldIndices(name).empty();
    };
    const std::string unchanged(kCdcUnchanged);
    if (has(unchanged)) has_had_unchanged_ = true;
    std::vector<std::string> required = columns_;
    if (previous_ != nullptr && previous_->has_had_unchanged_) required.push_back(unchanged);
    const auto lost = std::ranges::find_if_not(required, has);
    if (lost == required.end()) return {};
    return BadUsage("the step {} loses the column `{}`, which the sink needs to apply changes",
                    name(), *lost)
        .Hint("keep {} in every step after cdc", Join(required, ", "));
  }

  std::vector<std::string> columns_;
  /// The check before the step. Only some inputs have kCdcUnchanged, and it shows if this one does.
  const RequiredColumnsStep* previous_ = nullptr;
  std::atomic<bool> has_had_unchanged_ = false;
};

}  // namespace

std::unique_ptr<Step> NewRequiredColumnsStep(std::vector<std::string> columns,
                                             const std::string& owner) {
  return std::make_unique<RequiredColumnsStep>(std::move(columns), owner);
}

}  // namespace headrace
