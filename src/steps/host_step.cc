#include "steps/host_step.h"

#include "core/rows_module.h"
#include "steps/host_worker.h"

namespace headrace {
namespace {

class RecordStep final : public CodeStep {
 public:
  using CodeStep::CodeStep;

  Shape input_shape() const override { return Shape::kMessages; }
  bool is_serial() const override { return code()->Says("serial"); }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    auto worker = std::make_unique<HostWorker>(code());
    HR_TRY(worker->Start());
    return worker;
  }
};

}  // namespace

Result<std::unique_ptr<Step>> NewCodeStep(CodeSetup setup, const Options& options) {
  HR_ASSIGN(std::shared_ptr<Code> code, Code::Load(std::move(setup)));
  if (!code->Says("takes_rows")) {
    // --input reaches every step that could have inputs, and may be meant for another.
    if (code->setup().program.is_open && options.Has("inputs") &&
        options.PlaceOf("inputs").path != "--input") {
      return BadUsage("{} takes one record at a time, so it cannot have `inputs`", code->name())
          .At(options.PlaceOf("inputs"));
    }
    return std::make_unique<RecordStep>(std::move(code));
  }
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  return module->NewCodeOnRows(code, options);
}

}  // namespace headrace
