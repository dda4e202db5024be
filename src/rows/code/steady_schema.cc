#include <arrow/api.h>

#include "rows/code/code.h"
#include "rows/columns/to_rows.h"
#include "rows/formats/conform.h"

namespace headrace {
namespace {

/// pandas in particular takes a column's type from the values that a batch happens to have.
class SteadySchemaStep final : public Step, public Learner {
 public:
  explicit SteadySchemaStep(std::string owner) : owner_(std::move(owner)) {}

  const std::string& name() const override { return name_; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return Shape::kRows; }
  bool is_serial() const override { return mode_ == Mode::kLearn; }
  Learner* learner() override { return this; }

  void SetMode(Mode mode) override { mode_ = mode; }
  // The code decides the types, and may have changed since the last run.
  std::string Snapshot() const override { return {}; }
  Status Restore(const std::string& /*snapshot*/, bool /*published*/) override {
    schema_ = nullptr;
    return {};
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<Worker>(*this);
  }

 private:
  class Worker final : public StepWorker {
   public:
    explicit Worker(SteadySchemaStep& step) : step_(step) {}

    Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) override {
      const BatchPtr& batch = input.rows->batch();
      const SchemaPtr& known = step_.schema_;
      // With no values, the types may be anything.
      if (batch->num_rows() == 0) {
        if (step_.mode_ != Mode::kLearn && !known) PassAll(input, output);
        return {};
      }
      const Result<SchemaPtr> both = known ? Unify(known, batch->schema()) : batch->schema();
      if (!both.ok()) return Unsteady(both.error().message);
      if (step_.mode_ == Mode::kLearn) {
        step_.schema_ = *both;
        return {};
      }
      if (!known || !known->Equals(**both)) {
        return step_.mode_ == Mode::kProvisional ? Drift()
                                                 : Unsteady("they differ from call to call");
      }
      HR_ASSIGN(BatchPtr widened, Conform(batch, known));
      PassAll(ToRecords(std::move(widened)), output);
      return {};
    }

   private:
    Error Unsteady(std::string_view cause) const {
      return Failed("the columns that {} gives have no one type: {}", step_.owner_, cause)
          .Hint("cast them in the code, or declare the step's `columns`");
    }

    SteadySchemaStep& step_;
  };

  std::string name_ = "one schema";
  std::string version_;
  std::string owner_;
  Mode mode_ = Mode::kFinal;
  SchemaPtr schema_;
};

}  // namespace

std::unique_ptr<Step> NewSteadySchemaStep(std::string owner) {
  return std::make_unique<SteadySchemaStep>(std::move(owner));
}

}  // namespace headrace
