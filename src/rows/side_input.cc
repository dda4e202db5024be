#include "rows/side_input.h"

#include <arrow/api.h>

#include "connectors/files/files.h"
#include "core/limits.h"
#include "core/text.h"
#include "rows/columns/columns.h"
#include "tables/table.h"

namespace headrace {
namespace {

using Take = std::function<Status(const BatchPtr&)>;

Error BadRow(const Batch& batch, const Origin& origin, Error error) {
  error.message = "a step's input must be whole, but " + error.message;
  return std::move(error).At({batch.split_name, static_cast<int>(origin.line)});
}

/// Takes all of `source` through `step`, if there is one, to `take`, if there is one.
Status ReadAll(Source& source, Step* step, const Take& take) {
  HR_TRY(source.Open({.may_reopen = true, .quiet = !take}));
  std::unique_ptr<StepWorker> worker;
  if (step != nullptr) {
    HR_ASSIGN(worker, step->NewWorker());
  }
  for (;;) {
    HR_ASSIGN(const std::optional<Batch> batch, source.Read(kBatchRecords));
    if (!batch) return {};
    if (!batch->unreadable.empty())
      return BadRow(*batch, batch->unreadable[0].origin, batch->unreadable[0].error);
    if (batch->size() == 0 && !batch->records.rows && !batch->records.csv_layout) continue;
    StepOutput output{worker ? Records() : batch->records};
    if (worker) HR_TRY(worker->Process(batch->records, output, [] { return Status(); }));
    if (!output.failures.empty())
      return BadRow(*batch, batch->origins[output.failures[0].row], output.failures[0].error);
    if (take) HR_TRY(take(output.records.rows->batch()));
  }
}

}  // namespace

Result<std::unique_ptr<SideInput>> SideInput::Open(Setting setting) {
  const std::string name = setting.key;
  std::vector<Component<Source>> kinds = tables::TableSourceComponents();
  kinds.push_back(FileSourceComponent());
  const auto named = [&](std::string_view type) {
    return std::ranges::find(kinds, Lowercase(type), &Component<Source>::type);
  };
  auto kind = kinds.end() - 1;
  if (setting.form == Setting::Form::kText) {
    Setting path = setting;
    path.key = "path";
    if (const size_t colon = path.text.find(':');
        colon != std::string::npos && named(path.text.substr(0, colon)) < kind) {
      kind = named(path.text.substr(0, colon));
      path.text.erase(0, colon + 1);
    }
    setting = {.form = Setting::Form::kMap, .children = {path}, .place = path.place};
  } else if (const Setting* type = setting.Find("type")) {
    kind = named(type->text);
    if (kind == kinds.end()) return BadUsage("an input is a file or a table").At(type->place);
    std::erase_if(setting.children, [](const Setting& child) { return child.key == "type"; });
  }
  HR_ASSIGN(Options options,
            Options::Parse(kind->options, setting, fmt::format("the input `{}`", name)));
  std::unique_ptr<SideInput> input(new SideInput(name, *kind, std::move(options)));
  HR_TRY(input->CheckedSource());
  return input;
}

Result<std::unique_ptr<Source>> SideInput::CheckedSource() const {
  HR_ASSIGN(std::unique_ptr<Source> source, kind_.make(options_));
  HR_TRY(source->Check({}));
  HR_TRY(source->RequireInput());
  return source;
}

Status SideInput::Read(const Take& take) const {
  HR_ASSIGN(const auto source, CheckedSource());
  SchemaPtr declared;
  if (source->declared_schema() != nullptr) {
    HR_ASSIGN(declared, LoadSchema(*source->declared_schema()));
  }
  std::unique_ptr<Step> step;
  if (source->shape() != Shape::kRows) {
    step = NewToRowsStep({.from = source->shape(), .declared = declared});
  } else if (declared) {
    step = NewDeclaredColumnsStep(declared, name_, options_.PlaceOf("schema"));
  }
  if (Learner* learner = step ? step->learner() : nullptr) {
    learner->SetMode(Learner::Mode::kLearn);
    HR_TRY(ReadAll(*source, step.get(), nullptr));
    learner->SetMode(Learner::Mode::kFinal);
  }
  bool has_taken = false;
  HR_TRY(ReadAll(*source, step.get(), [&](const BatchPtr& batch) {
    has_taken = true;
    return take(batch);
  }));
  if (has_taken) return {};
  HR_ASSIGN(const BatchPtr none,
            EmptyBatch(declared ? declared : arrow::schema(arrow::FieldVector())));
  return take(none);
}

Result<std::vector<std::unique_ptr<SideInput>>> OpenSideInputs(const Options& options) {
  if (options.Has("inputs") && options.Nested("inputs").form != Setting::Form::kMap) {
    return BadUsage("`inputs` must be a map")
        .At(options.PlaceOf("inputs"))
        .Hint("such as {{rates: rates.csv}}");
  }
  std::vector<std::unique_ptr<SideInput>> inputs;
  for (const Setting& input : options.Nested("inputs").children) {
    if (Lowercase(input.key) == "src")
      return BadUsage("an input cannot be called `src`").At(input.place);
    HR_ASSIGN(inputs.emplace_back(), SideInput::Open(input));
  }
  return inputs;
}

}  // namespace headrace
