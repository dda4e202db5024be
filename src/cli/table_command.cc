#include "cli/command.h"
#include "core/rows_module.h"
#include "core/table_request.h"
#include "formats/input_stream.h"
#include "pipeline/recipe.h"

namespace headrace {
namespace {

using Verb = TableRequest::Verb;

struct Arguments {
  std::string table;
  std::vector<std::string> sets;
  TableRequest request;
};

Result<ExitStatus> RunTableCommand(const Arguments& arguments, Verb verb) {
  TableRequest request = arguments.request;
  request.verb = verb;
  request.print = Print;
  if (verb == Verb::kRestore && request.commit.empty()) return BadUsage("--to needs a commit");
  if (!request.encoding.empty() && !InputStream::KnowsEncoding(request.encoding))
    return BadUsage("unknown encoding `{}`", request.encoding);
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  std::string_view path = arguments.table;
  for (const auto& source : module->sources()) {
    if (!arguments.table.starts_with(fmt::format("{}:", source.type))) continue;
    request.format = source.type;
    path.remove_prefix(source.type.size() + 1);
  }
  Recipe recipe;
  if (!path.empty()) recipe.assignments.push_back({{"path"}, std::string(path), "TABLE"});
  for (std::string_view set : arguments.sets) {
    // So that the flags of a run can be pasted.
    if (set.starts_with("source.") || set.starts_with("sink."))
      set.remove_prefix(set.find('.') + 1);
    HR_TRY(recipe.Set(set));
  }
  HR_ASSIGN(request.settings, recipe.Resolve());
  request.settings.form = Setting::Form::kMap;
  HR_TRY(module->RunTableCommand(request));
  return ExitStatus::kSuccess;
}

}  // namespace

void AddTableCommand(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<Arguments>();
  TableRequest& request = arguments->request;
  CLI::App& group =
      *app.add_subcommand("table", "Look at, declare or restore a Delta, Hudi or Iceberg table");
  group.require_subcommand(1);
  const auto add = [&](const char* name, Verb verb, const char* help) -> CLI::App& {
    CLI::App& command = *group.add_subcommand(name, help);
    command.add_option("table", arguments->table, "delta:DIR, hudi:DIR or iceberg:DIR")
        ->type_name("TABLE")
        ->required();
    command.add_option("--set", arguments->sets, "An option of the table's format")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    if (verb == Verb::kDescribe || verb == Verb::kPreview)
      command.add_option("--commit", request.commit, "As this commit left it")->type_name("COMMIT");
    if (verb != Verb::kDdl && verb != Verb::kRestore)
      command.add_flag("--json", request.json, "Print one JSON object a line");
    OnChosen(command, action, [arguments, verb] { return RunTableCommand(*arguments, verb); });
    return command;
  };
  add("describe", Verb::kDescribe, "Show its columns, size, key and partitions");
  add("history", Verb::kHistory, "List the commits that it retains, oldest first");
  add("preview", Verb::kPreview, "Show some of its rows")
      .add_option("--limit", request.limit, "At most this many (default: 20)")
      ->type_name("ROWS")
      ->check(CLI::Range(0, INT32_MAX).description(""));

  CLI::App& ddl =
      add("ddl", Verb::kDdl,
          "Print the SQL that declares it, or a plain folder of Parquet files, to an engine");
  ddl.add_option("--dialect", request.dialect, "The engine (default: hive)")
      ->check(CLI::IsMember({"hive", "trino"}));
  ddl.add_option("--name", request.name, "Its name there (default: that of its folder)")
      ->type_name("[SCHEMA.]TABLE");

  CLI::App& restore =
      add("restore", Verb::kRestore,
          "Rewind its rows and its checkpoint, so that the next run redoes that input");
  restore.add_option("--to", request.commit, "One from `headrace table history`")
      ->type_name("COMMIT")
      ->required();
  restore.add_flag("--dry-run", request.dry_run,
                   "Check and say what would happen, and change nothing");
  restore.add_flag("--force", request.force, "Even if the source no longer holds that input");
  restore
      .add_option("--encoding", request.encoding,
                  "The input files' `encoding`, if the pipeline sets one")
      ->type_name("NAME");
}

}  // namespace headrace
