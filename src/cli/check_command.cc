#include "cli/command.h"
#include "cli/components.h"
#include "cli/pipeline_flags.h"
#include "core/text.h"
#include "pipeline/build.h"

namespace headrace {
namespace {

Result<ExitStatus> Check(PipelineFlags flags) {
  if (NamesCode(flags.file)) flags.steps.insert(flags.steps.begin(), std::exchange(flags.file, ""));
  if (flags.file.empty() && !flags.steps.empty()) {
    for (const char* end : {"--from", "--to"}) {
      if (flags.values[end].empty()) flags.values[end] = "-";
    }
  }
  HR_ASSIGN(const Recipe recipe, flags.ToRecipe());
  HR_ASSIGN(const Pipeline pipeline, BuildPipeline(recipe, Components()));
  HR_TRY(pipeline.source->RequireInput());

  std::string report;
  for (const auto& step : pipeline.steps) {
    report += step->name() +
              (step->version().empty() ? "\n" : fmt::format(" (version {})\n", step->version()));
    for (const std::string& line : step->Describe()) report += fmt::format("  {}\n", line);
  }
  HR_TRY(Print(Printable(report) + "ok\n"));
  return ExitStatus::kSuccess;
}

}  // namespace

void AddCheckCommand(CLI::App& app, Action& action) {
  const auto flags = std::make_shared<PipelineFlags>();
  CLI::App& command = *app.add_subcommand(
      "check", "Load a pipeline or a function, and say what its code touches; move no data");
  command.add_option("target", flags->file, "A pipeline file, or code")
      ->type_name("PIPELINE.yaml|FILE[:NAME]");
  flags->AddTo(command);
  OnChosen(command, action, [flags] { return Check(*flags); });
}

}  // namespace headrace
