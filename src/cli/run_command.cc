#include "cli/components.h"
#include "cli/pipeline_flags.h"
#include "cli/report.h"
#include "pipeline/build.h"

namespace headrace {

void AddRunCommand(CLI::App& app, Action& action) {
  struct Arguments {
    PipelineFlags flags;
    bool reset = false;
    bool profile = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand("run", "Run a pipeline, from a file or from flags");
  command.add_option("pipeline", arguments->flags.file, "A pipeline file")
      ->type_name("PIPELINE.yaml");
  arguments->flags.AddTo(command);
  command.add_flag("--reset", arguments->reset,
                   "Forget the checkpoint and deliver all the input again");
  command.add_flag("--profile", arguments->profile, "Report the time and records of each step");
  command.footer(
      "Example:\n  headrace run --from 'logs/*.jsonl' --step redact.js:process --to clean.jsonl");
  OnChosen(command, action, [arguments]() -> Result<ExitStatus> {
    HR_ASSIGN(const Recipe recipe, arguments->flags.ToRecipe());
    HR_ASSIGN(Pipeline pipeline, BuildPipeline(recipe, Components()));
    pipeline.settings.reset = arguments->reset;
    return RunAndReport(pipeline, arguments->profile);
  });
}

}  // namespace headrace
