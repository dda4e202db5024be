#include "authoring/display.h"
#include "authoring/inspection.h"
#include "cli/command.h"
#include "cli/components.h"
#include "cli/workshop.h"

namespace headrace {

void AddCheckCommand(CLI::App& app, Action& action) {
  struct Arguments {
    std::vector<std::string> target;
    PipelineFlags flags;
    bool connect = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand(
      "check", "Load a pipeline or code, and follow the schema through its steps; write nothing");
  command.add_option("target", arguments->target, "A pipeline file, or code")
      ->type_name("PIPELINE.yaml|FILE[:NAME]")
      ->expected(0, 1);
  arguments->flags.AddTo(command);
  command.add_flag("--connect", arguments->connect,
                   "Also try sources, steps and sinks that are not local files");
  OnChosen(command, action, [arguments]() -> Result<ExitStatus> {
    HR_ASSIGN(const Recipe recipe, RecipeFor(arguments->target, arguments->flags));
    HR_ASSIGN(const authoring::Inspection inspection,
              authoring::Inspect(recipe, Components(), arguments->connect));
    HR_TRY(Print(authoring::ForPeople(inspection.report)));
    HR_TRY(inspection.verdict);
    HR_TRY(Print("ok\n"));
    return ExitStatus::kSuccess;
  });
}

}  // namespace headrace
