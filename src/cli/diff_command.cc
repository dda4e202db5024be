#include "authoring/comparison.h"
#include "cli/command.h"
#include "cli/components.h"
#include "cli/workshop.h"
#include "core/log.h"

namespace headrace {
namespace {

using authoring::Allowance;

struct Arguments {
  std::string old_version;
  std::string new_version;
  PipelineFlags flags;
  authoring::ComparisonOptions options;
  authoring::Thresholds thresholds;
  bool json = false;
};

Result<Recipe> RecipeOf(const std::string& version, const PipelineFlags& flags) {
  HR_ASSIGN(Recipe recipe, RecipeFor({version}, flags));
  if (recipe.file.empty() && flags.values.at("--from").empty())
    return BadUsage("say which records to compare {} on", version).Hint("add --from SOURCE");
  return recipe;
}

Result<ExitStatus> Diff(Arguments arguments) {
  if (arguments.options.max_records == 0) arguments.options.max_records = authoring::kAllRecords;
  HR_ASSIGN(const Recipe old, RecipeOf(arguments.old_version, arguments.flags));
  HR_ASSIGN(const Recipe fresh, RecipeOf(arguments.new_version, arguments.flags));
  HR_ASSIGN(const authoring::Comparison comparison,
            Compare(old, fresh, Components(), arguments.options));
  const std::vector<std::string> breaches = Breaches(comparison, arguments.thresholds);
  if (arguments.json) {
    for (const Json& object : ComparisonJson(comparison, breaches)) HR_TRY(PrintJson(object));
  } else {
    HR_TRY(Print(DescribeComparison(comparison)));
  }
  for (const std::string& breach : breaches) Log("refused: {}", breach);
  return breaches.empty() ? ExitStatus::kSuccess : ExitStatus::kFailed;
}

template <typename Holder>
void AddAllowance(CLI::App& command, const char* flag, Holder& holder, const char* help) {
  const auto take = [flag, &holder](const std::string& text) {
    const std::optional<Allowance> allowance = Allowance::Parse(text);
    if (!allowance)
      throw CLI::ValidationError(flag, "give a number of records, or a share such as 0.5%");
    holder = *allowance;
  };
  command.add_option_function<std::string>(flag, take, help)->type_name("N|N%");
}

}  // namespace

void AddDiffCommand(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand(
      "diff", "Run two versions on the same records and say what differs; write nothing");
  command.add_option("old", arguments->old_version, "Code, or a pipeline file")->required();
  command.add_option("new", arguments->new_version, "The same, as it is to be")->required();
  arguments->flags.AddTo(command);
  authoring::ComparisonOptions& options = arguments->options;
  authoring::Thresholds& thresholds = arguments->thresholds;
  command
      .add_option("--limit", options.max_records, "Records to read (default: 100000; 0 for all)")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--ignore", options.ignored, "A field that may differ, such as items[].at")
      ->type_name("FIELD")
      ->allow_extra_args(false);
  command.add_option("--examples", options.examples, "Examples of each finding (default: 3)")
      ->type_name("N");
  AddAllowance(command, "--max-dropped", thresholds.dropped, "Newly dropped records (default: 0)");
  AddAllowance(command, "--max-failing", thresholds.failing, "Newly failing records (default: 0)");
  AddAllowance(command, "--max-changed", thresholds.changed, "Changed records (default: any)");
  command
      .add_option("--max-timeouts", options.max_timeouts,
                  "Records past a step's time limit, beyond which it stops (default: 2)")
      ->type_name("N");
  command.add_option("--max-slowdown", thresholds.slowdown, "Time as a multiple of the old")
      ->type_name("FACTOR")
      ->check(CLI::PositiveNumber.description(""));
  command.add_flag("--allow-schema-change", thresholds.allows_refused_schema,
                   "Accept a schema that a sink could not take");
  command.add_flag("--json", arguments->json, "Print one JSON object a line");
  command.footer("Exits with status 1 if a limit is passed.");
  OnChosen(command, action, [arguments] { return Diff(*arguments); });
}

}  // namespace headrace
