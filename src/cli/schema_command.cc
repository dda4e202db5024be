#include "cli/command.h"
#include "cli/components.h"
#include "cli/pipeline_flags.h"
#include "core/rows_module.h"
#include "engine/run.h"
#include "pipeline/build.h"

namespace headrace {
namespace {

Result<ExitStatus> PrintSchema(PipelineFlags flags) {
  if (!flags.file.ends_with(".yaml") && !flags.file.ends_with(".yml")) {
    flags.values["--from"] = std::exchange(flags.file, "");
    // Any sink that takes rows will do, since it is never opened.
    flags.values["--to"] = "-";
    flags.values["--to-format"] = "arrow";
  }
  HR_ASSIGN(const Recipe recipe, flags.ToRecipe());
  HR_ASSIGN(Pipeline pipeline, BuildPipeline(recipe, Components()));
  if (pipeline.sinks.front()->shape() != Shape::kRows) {
    return BadUsage("the pipeline's sink takes text, so it has no schema")
        .Hint("give the source instead of the pipeline");
  }
  HR_ASSIGN(const std::shared_ptr<const Rows> rows, SampleRows(pipeline, {}));
  if (!rows) return Failed("there is no record from which to infer a schema");
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  HR_TRY(Print(module->DescribeSchema(*rows)));
  return ExitStatus::kSuccess;
}

}  // namespace

void AddSchemaCommand(CLI::App& app, Action& action) {
  const auto flags = std::make_shared<PipelineFlags>();
  CLI::App& command = *app.add_subcommand(
      "schema", "Print the schema of a source, or of what reaches a pipeline's sink");
  command.add_option("source", flags->file, "A file, glob or folder, or a pipeline file")
      ->type_name("SOURCE|PIPELINE.yaml")
      ->required();
  flags->AddTo(command);
  OnChosen(command, action, [flags] { return PrintSchema(*flags); });
}

}  // namespace headrace
