#include "authoring/cases/test_suite.h"

#include <algorithm>

#include "authoring/cases/yaml_records.h"
#include "catalog/catalog.h"
#include "core/text.h"
#include "formats/utf8.h"
#include "pipeline/build.h"

namespace headrace::authoring {
namespace {

Result<FileResult> RunFrom(size_t first, const CaseFile& file, const Workshop& workshop,
                           const SuiteOptions& options) {
  CaseRunner runner(workshop);
  FileResult result{DisplayPath(file.path)};
  std::map<size_t, Fate> fates;
  std::vector<size_t> indices;
  for (size_t i = first; i < file.cases.size(); ++i) {
    if (file.cases[i].name.find(options.filter) == std::string::npos) continue;
    indices.push_back(i);
    const CaseResult& ran = result.cases.emplace_back(runner.Run(file.cases[i]));
    if (!options.updates || ran.passed() || !ran.actual) continue;
    fates[i] = *ran.actual;
    result.updated.push_back(ran);
    if (!file.cases[i].expected) result.updated.back().problems.clear();
  }
  if (fates.empty()) return result;

  HR_ASSIGN(const CaseFile edited, WithExpectations(file, fates));
  HR_TRY(Save(edited));
  // Output that holds a clock or a random value fails again at once, which is when to learn of it.
  for (size_t i = 0; i < indices.size(); ++i) {
    const TestCase& test = edited.cases[indices[i]];
    CaseResult& ran = result.cases[i];
    ran.place = test.place;
    if (!fates.contains(indices[i])) continue;
    ran = runner.Run(test);
    if (!ran.passed()) ran.problems.emplace_back("list a field that is never the same in `ignore`");
  }
  return result;
}

Result<CaseFile> OpenOrStart(const fs::path& target) {
  const fs::path path = CaseFileFor(target);
  std::error_code ignored;
  if (path == target || fs::exists(path, ignored)) return ReadCaseFile(path);
  const bool is_pipeline = target.extension() == ".yaml" || target.extension() == ".yml";
  return ParseCaseFile(path, fmt::format("{}: {}\n", is_pipeline ? "pipeline" : "step",
                                         TextToYaml(target.filename().native())));
}

Result<std::vector<NewCase>> FromSource(const Recording& recording, Recipe recipe,
                                        const Registry& registry, size_t earlier_cases) {
  std::ranges::copy(recording.source, std::back_inserter(recipe.assignments));
  HR_ASSIGN(Pipeline pipeline, BuildPipeline(recipe, registry));
  const bool belong_together = pipeline.has_set_wide_step();
  HR_ASSIGN(const auto texts, SampleSource(std::move(pipeline), recording.records));
  if (texts.empty()) return Failed("the source has no records");
  std::vector<NewCase> cases;
  for (const std::string& text : texts) {
    if (cases.empty() || !belong_together)
      cases.push_back({fmt::format("recorded {}", earlier_cases + cases.size() + 1), {}});
    cases.back().input.push_back({text});
  }
  return cases;
}

Result<std::vector<NewCase>> FromDeadLetters(const Recording& recording, bool is_of_pipeline) {
  std::unique_ptr<Catalog> catalog;
  if (Catalog::Exists(recording.state)) {
    HR_ASSIGN(catalog, Catalog::Open(recording.state));
  }
  std::vector<NewCase> cases;
  const auto take = [&](DeadLetter& letter) -> Status {
    const StoredRecord& record = letter.input && !is_of_pipeline ? *letter.input : letter.original;
    if (letter.stage == DeadLetter::Stage::kSource || !IsUtf8(record.text)) {
      return BadUsage("dead letter {} is bytes that the source could not read", letter.id)
          .Hint("save them with `headrace dead-letters export`, for a case's `file`");
    }
    cases.push_back({fmt::format("dead letter {}", letter.id), {record}});
    return {};
  };
  for (const int64_t id : recording.dead_letters) {
    const size_t found = cases.size();
    if (catalog) HR_TRY(catalog->ReadLetters({&id, 1}, take));
    if (cases.size() > found) continue;
    return BadUsage("{} has no dead letter {}", DisplayPath(recording.state), id)
        .Hint("see `headrace dead-letters list`");
  }
  return cases;
}

}  // namespace

Result<FileResult> RunCaseFile(const CaseFile& file, const Workshop& workshop,
                               const SuiteOptions& options) {
  if (file.cases.empty()) return BadUsage("there are no `cases`").At({DisplayPath(file.path)});
  return RunFrom(0, file, workshop, options);
}

void WatchInputsOf(const CaseFile& file, const Workshop& workshop, FileWatch& watch) {
  for (const TestCase& test : file.cases) {
    if (!test.file.empty()) watch.AddFile(test.file);
    if (const Result<Recipe> recipe = workshop.recipe_for(test.subject); recipe.ok())
      watch.AddCodeOf(*recipe);
  }
}

Result<FileResult> RecordCases(const Recording& recording, const Workshop& workshop) {
  HR_ASSIGN(const CaseFile file, OpenOrStart(recording.target));
  if (file.defaults.subject.targets.empty())
    return BadUsage("there is no `step` or `pipeline` at the top").At({DisplayPath(file.path)});
  HR_ASSIGN(const Recipe recipe, workshop.recipe_for(file.defaults.subject));
  if (recording.records > 0 && recipe.file.empty() && recording.source.empty())
    return BadUsage("--record needs a source").Hint("add --from SOURCE");
  HR_ASSIGN(const std::vector<NewCase> cases,
            recording.records > 0
                ? FromSource(recording, recipe, workshop.registry, file.cases.size())
                : FromDeadLetters(recording, !recipe.file.empty()));
  HR_ASSIGN(const CaseFile longer, WithCases(file, cases));
  return RunFrom(file.cases.size(), longer, workshop, {.updates = true});
}

}  // namespace headrace::authoring
