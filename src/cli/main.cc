#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "authoring/display.h"
#include "cli/command.h"
#include "core/file.h"
#include "core/log.h"

namespace headrace {
namespace {

void PrepareProcess() {
  // A closed standard stream must not be taken over by the first file that we open.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // Each batch in flight is a descriptor.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // A file size limit is then an error that we can report.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
}

Result<ExitStatus> Main(int argc, char** argv) {
  CLI::App app("Runs your code on every record of a data pipeline.", "headrace");
  app.set_version_flag("--version", "headrace " HEADRACE_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Exit status: 0 done; 1 failed; 2 bad usage or configuration; 3 done, with dead letters.");
  Action action;
  AddRunCommand(app, action);
  AddNewCommand(app, action);
  AddShellCommand(app, action);
  AddTestCommand(app, action);
  AddDiffCommand(app, action);
  AddCheckCommand(app, action);
  AddSchemaCommand(app, action);
  AddTableCommand(app, action);
  AddDeadLettersCommand(app, action);
  AddOptionsCommand(app, action);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::kSuccess;
  } catch (const CLI::ParseError& mistake) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const bool is_unknown = chosen.empty() && argc > 1;
    return BadUsage("{}",
                    is_unknown ? fmt::format("there is no command `{}`", argv[1]) : mistake.what())
        .Hint("see `headrace {}--help`", chosen.empty() ? "" : chosen.front()->get_name() + " ");
  }
  return action();
}

}  // namespace

Status Print(std::string_view text) {
  static const File kOutput(STDOUT_FILENO, "standard output");
  return kOutput.Write(text);
}

Status PrintJson(const Json& object) {
  return Print(object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n");
}

}  // namespace headrace

int main(int argc, char** argv) {
  using headrace::ExitStatus;
  headrace::PrepareProcess();
  const auto outcome =
      headrace::Guarded("unexpected failure", [&] { return headrace::Main(argc, argv); });
  if (outcome.ok()) return static_cast<int>(*outcome);
  headrace::ShowStatusLine("");
  headrace::Log("error: {}", headrace::authoring::Diagnose(outcome.error()));
  const bool is_usage = outcome.error().kind == headrace::Error::Kind::kUsage;
  return static_cast<int>(is_usage ? ExitStatus::kBadUsage : ExitStatus::kFailed);
}
