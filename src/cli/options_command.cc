#include "cli/command.h"
#include "cli/components.h"
#include "core/rows_module.h"
#include "pipeline/build.h"

namespace headrace {
namespace {

std::string Section(std::string_view title, std::string_view summary, OptionTable options) {
  std::string text =
      fmt::format("\n## {}\n\n{}\n\n| Option | Value | Default | Meaning |\n|---|---|---|---|\n",
                  title, summary);
  for (const Option& option : options) {
    std::string fallback = option.required ? "required" : "";
    if (!option.default_value.empty()) fallback = fmt::format("`{}`", option.default_value);
    text += fmt::format("| `{}` | {} | {} | {} |\n", option.name, DescribeValues(option), fallback,
                        option.help);
  }
  return text;
}

Result<ExitStatus> PrintOptions() {
  std::string text =
      "# Options\n\n`headrace options` prints this page. `--set KEY=VALUE` reaches every option, "
      "as in\n"
      "`--set sink.mode=overwrite` or `--set steps.0.timeout=30s`.\n";
  text += Section("Pipeline", "The top level of a pipeline file.", PipelineOptions());
  const auto add = [&](std::string_view role, const auto& components) {
    for (const auto& component : components) {
      text += Section(fmt::format("{} `{}`", role, component.type), component.summary,
                      component.options);
    }
  };
  add("Source", Components().sources);
  HR_ASSIGN(const RowsModule* rows, RowsModule::Load());
  add("Source", rows->sources());
  text += Section("A source of files", "Beside the source's own options.", {&kParseOption, 1});
  add("Parser", Components().parsers);
  text += Section("Any step", "Beside the step's own options.", {&kColumnsOption, 1});
  add("Step", Components().steps);
  add("Step", rows->steps());
  text += Section("Any sink", "Beside the sink's own options.", {&kWhenOption, 1});
  add("Sink", Components().sinks);
  add("Sink", rows->sinks());
  add("Hook", Components().hooks);
  HR_TRY(Print(text));
  return ExitStatus::kSuccess;
}

}  // namespace

void AddOptionsCommand(CLI::App& app, Action& action) {
  OnChosen(
      *app.add_subcommand("options", "List every option of pipelines, sources, steps and sinks"),
      action, PrintOptions);
}

}  // namespace headrace
