#include "authoring/cases/case_runner.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "authoring/display.h"
#include "authoring/json_text.h"
#include "authoring/project_files.h"
#include "authoring/record_diff.h"
#include "authoring/record_pairing.h"
#include "authoring/stub_sources.h"
#include "authoring/warm_step.h"
#include "core/secrets.h"
#include "core/text.h"
#include "formats/format.h"
#include "pipeline/build.h"

namespace headrace::authoring {
namespace {

using Problems = std::vector<std::string>;

/// Each holds processes.
constexpr size_t kPipelinesKept = 4;

Shape ShapeOfLayout(std::string_view layout) {
  if (layout.starts_with(kCsvLayoutPrefix)) return Shape::kCsv;
  const bool is_text = layout.empty() || layout == kJsonLayout || layout == kLinesLayout;
  return is_text ? Shape::kMessages : Shape::kRows;
}

/// The same wherever the project is checked out.
std::string SinkName(std::string_view id, const fs::path& folder) {
  if (id.size() > 1 && id.ends_with('/')) id.remove_suffix(1);
  if (!id.starts_with('/')) return std::string(id);
  const fs::path relative = fs::path(id).lexically_relative(Canonical(folder));
  return relative.native();
}

std::string Describe(const FieldChange& change) {
  const auto [expected, got] = Contrast(change.before, change.after);
  if (change.kind == FieldChange::Kind::kAdded)
    return fmt::format("{}: unexpected {}", change.path, got);
  if (change.kind == FieldChange::Kind::kRemoved)
    return fmt::format("{}: missing, expected {}", change.path, expected);
  return fmt::format("{}: expected {}, got {}", change.path, expected, got);
}

void CompareOutputs(const std::vector<std::string>& expected, const std::vector<std::string>& got,
                    const std::string& label, const TestCase& test, bool is_ordered,
                    Problems& problems) {
  std::vector<size_t> partners(expected.size(), kNoPartner);
  std::iota(partners.begin(), partners.begin() + std::min(expected.size(), got.size()), 0);
  // One record too many or too few would otherwise put all the later ones out of step.
  if (!is_ordered || expected.size() != got.size()) {
    partners = PairRecords(std::vector<std::string_view>(expected.begin(), expected.end()),
                           std::vector<std::string_view>(got.begin(), got.end()), test.ignored);
  }
  std::vector<bool> is_paired(got.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string which = expected.size() == 1 ? label : fmt::format("{} {}", label, i + 1);
    if (partners[i] == kNoPartner) {
      problems.push_back(fmt::format("{} is missing: {}", which, Excerpt(expected[i])));
      continue;
    }
    is_paired[partners[i]] = true;
    for (const FieldChange& change : DiffRecords(expected[i], got[partners[i]], test.ignored))
      problems.push_back(fmt::format("{}: {}", which, Describe(change)));
  }
  for (size_t i = 0; i < got.size(); ++i) {
    if (!is_paired[i]) problems.push_back(fmt::format("unexpected {}: {}", label, Excerpt(got[i])));
  }
}

void CompareSinks(const TestCase& test, const Fate& actual, bool is_ordered, Problems& problems) {
  std::map<std::string, std::vector<std::string>> expected;
  for (const auto& [sink, records] : test.expected->outputs) {
    const std::string name = SinkName(sink, test.subject.folder);
    expected[name] = records;
    if (actual.outputs.contains(name)) continue;
    std::vector<std::string> names;
    names.reserve(actual.outputs.size());
    for (const auto& output : actual.outputs) names.push_back(output.first);
    problems.push_back(names.size() == 1
                           ? "there is one sink, so put its records under `output`"
                           : "put each sink's records under `sinks`, by these names: " +
                                 Join(names, ", "));
    return;
  }
  for (const auto& [sink, got] : actual.outputs) {
    CompareOutputs(expected[sink], got, sink.empty() ? "output" : sink + " output", test,
                   is_ordered, problems);
  }
}

void CompareErrors(const std::vector<std::string>& expected, const std::vector<Error>& errors,
                   const Fate& actual, Problems& problems) {
  for (size_t i = 0; i < std::max(expected.size(), errors.size()); ++i) {
    if (i >= errors.size()) {
      problems.push_back(fmt::format("expected an error with `{}`, and got none", expected[i]));
    } else if (i >= expected.size()) {
      problems.push_back("unexpected error: " + Diagnose(errors[i]));
    } else if (actual.errors[i].find(expected[i]) == std::string::npos) {
      problems.push_back(
          fmt::format("expected an error with `{}`, got: {}", expected[i], Diagnose(errors[i])));
    }
  }
}

}  // namespace

Result<fs::path> CaseRunner::WriteRaw(const TestCase& test, const Setting& source) {
  // The name of the source's own files tells their format, which the bytes here have too.
  const Setting* own = source.Find("path");
  const fs::path own_path = own == nullptr ? "" : own->text;
  const FileKind kind = KindOfFile(own_path);
  std::string extension = own_path.extension();
  if (kind.format) extension = ExtensionFor(*kind.format, Compression::kNone);
  if (extension.empty() || IsGlob(extension) || IsArchive(own_path)) extension = ".jsonl";
  return scratch_.Write("raw" + extension, *test.raw);
}

Result<Recipe> CaseRunner::RecipeFor(const TestCase& test) {
  HR_ASSIGN(Recipe recipe, workshop_.recipe_for(test.subject));
  if (test.records) {
    recipe.source_shape = ShapeOfLayout(test.records->empty() ? "" : test.records->front().layout);
    return recipe;
  }
  HR_ASSIGN(const Setting root, recipe.Resolve());
  const Setting* source = root.Find("source");
  const Setting* type = source == nullptr ? nullptr : source->Find("type");
  if (type == nullptr) return recipe;
  if (!test.raw && test.file.empty()) {
    const Setting* path = source->Find("path");
    if (path == nullptr || path->text != "-") return recipe;
    return BadUsage("`read` needs a pipeline with a source of its own").Hint("use `file` instead");
  }
  if (Lowercase(type->text) != "file")
    return BadUsage("`raw` and `file` need a pipeline that reads files")
        .Hint("use `input` instead");
  HR_ASSIGN(const fs::path path, test.raw ? WriteRaw(test, *source) : test.file);
  recipe.assignments.push_back({{"source", "path"}, path, "file"});
  if (!test.format.empty())
    recipe.assignments.push_back({{"source", "format"}, test.format, "format"});
  return recipe;
}

Result<Pipeline*> CaseRunner::PipelineFor(const TestCase& test) {
  HR_ASSIGN(const Recipe recipe, RecipeFor(test));
  const std::string key = recipe.ToText() + (recipe.source_shape ? " with records" : "");
  // A parser's host, and so its globals, would last as long as the pipeline.
  std::erase_if(pipelines_,
                [](const auto& entry) { return entry.second.ok() && entry.second->parser; });
  auto kept = std::ranges::find(pipelines_, key, [](const auto& entry) { return entry.first; });
  if (kept == pipelines_.end()) {
    if (pipelines_.size() == kPipelinesKept) pipelines_.pop_back();
    Result<Pipeline>& built =
        pipelines_.emplace_front(key, BuildPipeline(recipe, workshop_.registry)).second;
    HR_TRY(built);
    built->settings.threads = 1;
    KeepHostsWarm(*built, /*keeps_state=*/false);
    return &*built;
  }
  HR_TRY(kept->second);
  // The file has other bytes than when the source last looked.
  if (test.raw) HR_TRY(kept->second->source->Check({}));
  return &*kept->second;
}

Status CaseRunner::Play(const TestCase& test, CaseResult& result) {
  HR_ASSIGN(Pipeline * pipeline, PipelineFor(test));
  TrialOptions options;
  if (test.records) {
    HR_ASSIGN(options.source, NewMemorySource(*test.records));
  } else {
    HR_TRY(pipeline->source->RequireInput());
    options.may_repeat = !test.raw && test.file.empty();
    if (options.may_repeat) options.max_records = test.read;
  }
  Result<Trial> tried = Try(*pipeline, std::move(options));
  // What stops a run is the case's one error.
  const Trial trial = tried.ok() ? std::move(*tried) : Trial();
  const std::vector<Error> errors = tried.ok() ? trial.Errors() : std::vector{tried.error()};

  Fate& actual = result.actual.emplace(Fate{.dropped = trial.CountDropped()});
  for (size_t i = 0; i < pipeline->sinks.size(); ++i) {
    const bool is_alone = pipeline->sinks.size() == 1;
    auto& records =
        actual.outputs[is_alone ? "" : SinkName(pipeline->sinks[i]->id(), test.subject.folder)];
    for (const std::string_view text : trial.OutputsFor(i))
      records.push_back(MaskSecrets(CanonicalJson(text).value_or(std::string(text))));
  }
  for (const Error& error : errors) {
    std::string& message = actual.errors.emplace_back(MaskSecrets(error.message));
    const std::string folder = DisplayPath(scratch_.path()) + "/";
    if (const size_t at = message.find(folder); !scratch_.path().empty() && at != std::string::npos)
      message.erase(at, folder.size());
  }

  if (!test.expected) {
    result.problems.emplace_back("it expects nothing yet; --update writes down what happens");
    return {};
  }
  CompareErrors(test.expected->errors, errors, actual, result.problems);
  CompareSinks(test, actual, test.is_ordered.value_or(!pipeline->has_set_wide_step()),
               result.problems);
  const std::optional<uint64_t> dropped = test.expected->dropped;
  if (dropped && dropped != actual.dropped) {
    result.problems.push_back(
        fmt::format("expected {} dropped, got {}", *dropped, *actual.dropped));
  } else if (!dropped && !result.passed() && actual.dropped > 0) {
    result.problems.push_back("the steps dropped " + Count(*actual.dropped, "record"));
  }
  return {};
}

CaseResult CaseRunner::Run(const TestCase& test) {
  const auto start = std::chrono::steady_clock::now();
  CaseResult result{test.name, test.place};
  if (const Status played = Play(test, result); !played.ok()) {
    Error error = played.error();
    // Settings from a test file reach the pipeline as flags would.
    if (error.place.path.starts_with("--")) error.place = {};
    result.problems = {Diagnose(error)};
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace headrace::authoring
