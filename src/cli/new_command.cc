#include "authoring/scaffold.h"
#include "cli/command.h"
#include "core/log.h"
#include "core/text.h"

namespace headrace {

void AddNewCommand(CLI::App& app, Action& action) {
  struct Arguments {
    std::string folder;
    authoring::ScaffoldChoice choice;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("new", "Start a project, with its code, pipeline, sample input and test");
  command.add_option("folder", arguments->folder, "Where to put it")->type_name("DIR")->required();
  const auto add = [&](const char* flag, std::string& value, const char* help) {
    command.add_option(flag, value, help)->type_name("NAME")->transform(Lowercase);
  };
  add("--language", arguments->choice.language, "javascript, typescript, python, sql or cpp");
  add("--stage", arguments->choice.stage, "transform (default), ingest, parse or after");
  add("--pattern", arguments->choice.pattern, "enrich (default), reshape, redact, route or filter");
  OnChosen(command, action, [arguments]() -> Result<ExitStatus> {
    HR_ASSIGN(const authoring::Scaffold scaffold,
              WriteScaffold(fs::absolute(arguments->folder), arguments->choice));
    Log("wrote {}\nnext, in {}: {}{}headrace test", Join(scaffold.files, ", "), arguments->folder,
        scaffold.build, scaffold.build.empty() ? "" : " && ");
    return ExitStatus::kSuccess;
  });
}

}  // namespace headrace
