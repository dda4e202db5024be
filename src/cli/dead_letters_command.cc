#include <algorithm>

#include "cli/components.h"
#include "cli/letter_views.h"
#include "cli/pipeline_flags.h"
#include "cli/report.h"
#include "core/log.h"
#include "core/text.h"
#include "engine/replay_source.h"
#include "pipeline/build.h"

namespace headrace {
namespace {

struct Arguments {
  /// Ids, and perhaps a pipeline file.
  std::vector<std::string> targets;
  std::string state;
  std::string name;
  std::string sink;
  bool json = false;
  bool all = false;
  PipelineFlags code;
};

/// The dead letters that the arguments pick out.
struct Selection {
  fs::path state;
  std::unique_ptr<Catalog> catalog{};
  /// The pipeline file that was named, which then stands for the stored recipe.
  std::optional<Recipe> recipe{};
  std::vector<int64_t> named_ids{};
  /// In the catalog's order. Pipelines with no letter selected are left out.
  std::vector<std::pair<PipelineRecord, std::vector<int64_t>>> letters{};

  Status ForEach(
      const std::function<Status(const DeadLetter&, const PipelineRecord&)>& take) const {
    for (const auto& [pipeline, ids] : letters) {
      HR_TRY(catalog->ReadLetters(
          ids, [&](const DeadLetter& letter) { return take(letter, pipeline); }));
    }
    return {};
  }
};

/// Sorts the targets into ids and a pipeline file, and returns the key of the pipeline if any is
/// named.
Result<std::string> ReadTargets(const Arguments& arguments, Selection& selection) {
  for (const std::string& target : arguments.targets) {
    if (const std::optional<uint64_t> id = ParseCount(target)) {
      selection.named_ids.push_back(static_cast<int64_t>(*id));
    } else {
      selection.recipe = Recipe{.file = fs::absolute(target)};
    }
  }
  if (!arguments.name.empty()) return arguments.name;
  if (!arguments.sink.empty()) return Canonical(arguments.sink).native();
  if (!selection.recipe) return "";
  Recipe recipe = *selection.recipe;
  // Only its key is wanted, and its input may be gone.
  recipe.source_shape = Shape::kMessages;
  HR_TRY(arguments.code.ApplyTo(recipe));
  HR_ASSIGN(const Pipeline pipeline, BuildPipeline(recipe, Components()));
  if (arguments.state.empty()) selection.state = pipeline.settings.state;
  return pipeline.key;
}

Result<Selection> Select(const Arguments& arguments) {
  Selection selection{.state =
                          fs::absolute(arguments.state.empty() ? kDefaultState : arguments.state)};
  HR_ASSIGN(const std::string key, ReadTargets(arguments, selection));
  std::vector<PipelineRecord> pipelines;
  if (Catalog::Exists(selection.state)) {
    HR_ASSIGN(selection.catalog, Catalog::Open(selection.state));
    HR_ASSIGN(pipelines, selection.catalog->Pipelines());
  }
  std::vector<int64_t> missing = selection.named_ids;
  for (const PipelineRecord& pipeline : pipelines) {
    if (!key.empty() && pipeline.key != key && pipeline.key != key + "/") continue;
    HR_ASSIGN(std::vector<int64_t> ids,
              selection.catalog->FindLetters({pipeline.id, selection.named_ids}));
    std::erase_if(missing, [&](int64_t id) { return std::ranges::count(ids, id) > 0; });
    if (!ids.empty()) selection.letters.emplace_back(pipeline, std::move(ids));
  }
  if (!missing.empty()) {
    return BadUsage("{} has no dead letter {}", DisplayPath(selection.state), missing.front())
        .Hint("see `headrace dead-letters list`");
  }
  if (selection.letters.empty())
    Log("no dead letters in {}{}", DisplayPath(selection.state),
        key.empty() ? "" : " for " + DisplayPath(key));
  return selection;
}

Result<ExitStatus> View(const Arguments& arguments, bool in_full) {
  HR_ASSIGN(const Selection selection, Select(arguments));
  int64_t headed = 0;
  HR_TRY(selection.ForEach([&](const DeadLetter& letter, const PipelineRecord& pipeline) {
    if (arguments.json) return Print(Dump(LetterJson(letter, pipeline.key)) + "\n");
    const bool is_first = std::exchange(headed, pipeline.id) != pipeline.id;
    if (in_full) return Print((is_first ? "" : "\n") + LetterDetails(letter, pipeline.key));
    if (is_first && selection.letters.size() > 1)
      HR_TRY(Print(Printable(DisplayPath(pipeline.key)) + "\n"));
    return Print(LetterRow(letter));
  }));
  return ExitStatus::kSuccess;
}

Result<ExitStatus> Export(const Arguments& arguments) {
  if (arguments.json) return View(arguments, /*in_full=*/true);
  HR_ASSIGN(const Selection selection, Select(arguments));
  HR_TRY(selection.ForEach([&](const DeadLetter& letter, const PipelineRecord& /*pipeline*/) {
    HR_TRY(selection.catalog->ReadOriginal(letter, Print));
    return Print(letter.original.layout == kFileLayout ? "" : "\n");
  }));
  return ExitStatus::kSuccess;
}

Result<ExitStatus> Discard(const Arguments& arguments) {
  HR_ASSIGN(const Selection selection, Select(arguments));
  if (selection.named_ids.empty() && !arguments.all) {
    return BadUsage("say which dead letters to discard for good").Hint("give their ids, or --all");
  }
  size_t count = 0;
  for (const auto& [pipeline, ids] : selection.letters) {
    HR_TRY(selection.catalog->Discard(ids));
    count += ids.size();
  }
  Log("discarded {}", Count(count, "dead letter"));
  return ExitStatus::kSuccess;
}

Result<ExitStatus> Replay(const Arguments& arguments) {
  HR_ASSIGN(const Selection selection, Select(arguments));
  if (selection.letters.size() > 1 && !arguments.code.steps.empty()) {
    return BadUsage("these dead letters belong to several pipelines")
        .Hint("with --step, choose one by --name, --to or ids");
  }
  ExitStatus status = ExitStatus::kSuccess;
  for (const auto& [record, ids] : selection.letters) {
    HR_ASSIGN(Recipe recipe, Recipe::FromText(record.recipe));
    if (selection.recipe)
      recipe = {.file = selection.recipe->file, .source_shape = recipe.source_shape};
    HR_TRY(arguments.code.ApplyTo(recipe));
    HR_ASSIGN(Pipeline pipeline, BuildPipeline(recipe, Components()));
    pipeline.key = record.key;
    pipeline.recipe.clear();
    pipeline.settings.state = selection.state;
    pipeline.settings.is_replay = true;
    pipeline.source = NewReplaySource(pipeline, {record.id, selection.named_ids});
    Log("replaying {} of {}", Count(ids.size(), "dead letter"), DisplayPath(record.key));
    HR_ASSIGN(const ExitStatus outcome, RunAndReport(pipeline));
    status = std::max(status, outcome);
  }
  return status;
}

}  // namespace

void AddDeadLettersCommand(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& group =
      *app.add_subcommand("dead-letters", "Look at, replay or discard the records that failed");
  group.require_subcommand(1);
  const auto add = [&](const char* name, const char* help,
                       std::function<Result<ExitStatus>(const Arguments&)> body) -> CLI::App& {
    CLI::App& command = *group.add_subcommand(name, help);
    command.add_option("which", arguments->targets, "Only these ids, or this pipeline file's")
        ->type_name("ID|PIPELINE.yaml");
    command.add_option("--name", arguments->name, "Only those of the pipeline with this name")
        ->type_name("NAME");
    command
        .add_option("--to", arguments->sink, "Only those of the unnamed pipeline with this sink")
        ->type_name("SINK");
    command.add_option("--state", arguments->state, "The state folder (default: .headrace)")
        ->type_name("DIR");
    OnChosen(command, action, [arguments, body = std::move(body)] { return body(*arguments); });
    return command;
  };
  const auto with_json = [&](CLI::App& command) {
    command.add_flag("--json", arguments->json, "Print one JSON object a line");
  };
  with_json(add("list", "List them, one a line",
                [](const Arguments& given) { return View(given, false); }));
  with_json(add("show", "Show their records, errors and stacks",
                [](const Arguments& given) { return View(given, true); }));
  with_json(add("export", "Write their original bytes to standard output", Export));
  CLI::App& replay =
      add("replay", "Run them through the current code into the sinks that lack them", Replay);
  arguments->code.AddCodeFlagsTo(replay);
  replay.add_flag("--all", arguments->all, "All of them, which is the default");
  add("discard", "Delete them for good", Discard).add_flag("--all", arguments->all, "All of them");
}

}  // namespace headrace
