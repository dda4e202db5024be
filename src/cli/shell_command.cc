#include <unistd.h>

#include <csignal>

#include "authoring/shell/terminal.h"
#include "cli/command.h"
#include "cli/workshop.h"
#include "core/log.h"

namespace headrace {
namespace {

std::atomic<bool> interrupted = false;

Result<ExitStatus> RunShell(std::vector<std::string> targets, PipelineFlags flags) {
  targets.insert(targets.end(), flags.steps.begin(), flags.steps.end());
  flags.steps.clear();
  const authoring::Workshop workshop = WorkshopWith(std::move(flags));
  authoring::Shell shell(
      workshop, {std::move(targets)}, [](std::string_view text) { std::ignore = Print(text); },
      interrupted);
  if (isatty(STDIN_FILENO) == 0) {
    HR_TRY(shell.Load());
  } else {
    // Control-C gives up a line or a call, and code that does not load can be mended meanwhile.
    std::ignore = std::signal(SIGINT, [](int) { interrupted = true; });
    Log("Type a record as JSON, or .help");
    shell.Reload(/*repeats=*/false);
  }
  HR_TRY(Converse(shell, interrupted));
  return ExitStatus::kSuccess;
}

}  // namespace

void AddShellCommand(CLI::App& app, Action& action) {
  struct Arguments {
    std::vector<std::string> targets;
    PipelineFlags flags;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("shell", "Call code by hand, on typed records or a source's");
  command.add_option("target", arguments->targets, "Code, or a pipeline file")
      ->type_name("FILE[:NAME]|PIPELINE.yaml");
  arguments->flags.AddTo(command);
  OnChosen(command, action, [arguments] { return RunShell(arguments->targets, arguments->flags); });
}

}  // namespace headrace
