#include "authoring/inspection.h"

#include <unistd.h>

#include <algorithm>

#include "authoring/columns.h"
#include "authoring/display.h"
#include "authoring/timeout_limit.h"
#include "authoring/trial.h"
#include "core/text.h"
#include "pipeline/build.h"
#include "storage/store.h"

namespace headrace::authoring {
namespace {

constexpr uint64_t kSampleRecords = 1000;
/// For when a step misses a column, which may only be further on.
constexpr uint64_t kLargeSampleRecords = 100'000;
constexpr size_t kColumnsShown = 40;

bool NamesUrl(const Setting& setting) {
  const bool is_address = setting.key != "query" && setting.text.find("://") != std::string::npos;
  return is_address || std::ranges::any_of(setting.children, NamesUrl);
}

/// Why no records are tried. Empty if they are.
std::string_view ReasonNotToSample(const Setting& root, bool connects) {
  const Setting& source = *root.Find("source");
  const Setting* path = source.Find("path");
  std::error_code ignored;
  if (path != nullptr && (path->text == "-" || fs::is_other(path->base / path->text, ignored)))
    return "give files as the source to follow the schema through the steps";
  const Setting* steps = root.Find("steps");
  const bool is_local = Lowercase(source.Find("type")->text) == "file" && !NamesUrl(source) &&
                        (steps == nullptr || !NamesUrl(*steps));
  return is_local || connects ? "" : "add --connect to follow the schema through the steps";
}

std::string ListLine(std::string_view label, std::vector<std::string> items) {
  if (items.empty()) return "";
  if (const size_t count = items.size(); count > kColumnsShown) {
    items.resize(kColumnsShown);
    items.push_back(fmt::format("and {} more", count - kColumnsShown));
  }
  return fmt::format("  {}: {}\n", label, Join(items, ", "));
}

/// All the columns of `after`, or how they differ from those of `before` if the two are alike.
Result<std::string> DescribeColumns(const Records& before, const Records& after) {
  if (after.csv_layout || (after.size() == 0 && !after.rows)) return "";
  HR_ASSIGN(const std::vector<ColumnType> columns, ColumnsOf(after));
  HR_ASSIGN(std::vector<ColumnType> earlier, ColumnsOf(before));
  const bool are_alike =
      !earlier.empty() && !before.csv_layout && (before.rows == nullptr) == (after.rows == nullptr);
  if (!are_alike) earlier.clear();
  std::vector<std::string> added;
  std::vector<std::string> retyped;
  std::vector<std::string> removed;
  for (const auto& [name, was, is] : DiffColumns(earlier, columns)) {
    if (was.empty()) {
      added.push_back(name + " " + is);
    } else if (is.empty()) {
      removed.push_back(name);
    } else {
      retyped.push_back(fmt::format("{} {} -> {}", name, was, is));
    }
  }
  const std::string noun = after.rows ? "columns" : "fields";
  return ListLine(are_alike ? "new " + noun : noun, added) + ListLine("new types", retyped) +
         ListLine(noun + " gone", removed);
}

Result<std::string> DescribeSteps(const Pipeline& pipeline, const Trial* trial) {
  std::string report;
  if (trial != nullptr) {
    HR_ASSIGN(const std::string columns, DescribeColumns({}, trial->samples.front()));
    report = "source\n" + columns;
  }
  if (pipeline.parser)
    report.insert(0, fmt::format("{} (version {})\n  parses each file\n", pipeline.parser->name(),
                                 pipeline.parser->version()));
  for (size_t i = 0; i < pipeline.steps.size(); ++i) {
    const Step& step = *pipeline.steps[i];
    report += step.name() +
              (step.version().empty() ? "\n" : fmt::format(" (version {})\n", step.version()));
    for (const std::string& line : step.Describe()) report += fmt::format("  {}\n", line);
    const bool only_converts = step.version().empty() && step.input_shape() != Shape::kMessages &&
                               step.output_shape() == Shape::kMessages;
    if (trial == nullptr || only_converts) continue;
    HR_ASSIGN(const std::string columns,
              DescribeColumns(trial->samples[pipeline.InputNode(i)], trial->samples[i + 1]));
    report += columns;
  }
  for (const auto& hook : pipeline.hooks) report += hook->name() + "\n  runs after each commit\n";
  return report;
}

/// Whether the place that a sink writes can be reached and, on disk, written.
Status CheckPlace(const fs::path& place) {
  if (IsRemote(place.native())) {
    HR_ASSIGN(const std::shared_ptr<Store> store, OpenStore(place));
    // Any folder shows whether the bucket is there, and one that is not lists at once.
    return store->List(UniqueId() + "/", {}).status();
  }
  if (!place.is_absolute()) return {};
  // One file is written beside its place and renamed, so it is always a folder that counts.
  std::error_code ignored;
  fs::path folder = fs::is_directory(place, ignored) ? place : place.parent_path();
  while (!fs::exists(folder, ignored)) folder = folder.parent_path();
  if (access((folder / ".").c_str(), W_OK) == 0) return {};
  return SystemError("write", DisplayPath(place));
}

/// Those that can then judge rows. Without `connects`, only local sinks are looked at, and this
/// need not be the machine that has them.
Result<std::set<size_t>> ProbeSinks(const Pipeline& pipeline, bool connects, std::string& report) {
  std::set<size_t> probed;
  for (size_t i = 0; i < pipeline.sinks.size(); ++i) {
    Sink& sink = *pipeline.sinks[i];
    if (!connects && sink.id().find("://") != std::string::npos) continue;
    const Status status = sink.Probe();
    if (status.ok()) probed.insert(i);
    if (!connects) continue;
    HR_TRY(status);
    if (const auto output = sink.local_output(); output && sink.id() != "-")
      HR_TRY(CheckPlace(output->path));
    report += fmt::format("reached the sink {}\n", DisplayPath(sink.id()));
  }
  return probed;
}

Result<Trial> TrySample(Pipeline& pipeline, const std::set<size_t>& probed_sinks) {
  LimitTimeouts(pipeline, kDefaultMaxTimeouts);
  Result<Trial> trial = Try(pipeline, {nullptr, kSampleRecords, probed_sinks, /*may_repeat=*/true});
  if (trial.ok() || trial.error().kind != Error::Kind::kUsage) return trial;
  return Try(pipeline, {nullptr, kLargeSampleRecords, probed_sinks});
}

Status Judge(const Trial& trial, std::string& report) {
  for (const Status& refusal : trial.refusals) HR_TRY(refusal);
  const std::vector<Error> errors = trial.Errors();
  const uint64_t dropped = trial.CountDropped();
  report += fmt::format("tried {}: {} dropped, {} failed\n", Count(trial.records.size(), "record"),
                        WithCommas(dropped), WithCommas(errors.size()));
  if (dropped > 0 && dropped >= trial.records.size())
    report += "warning: the steps dropped every one\n";
  if (errors.empty()) return {};
  const auto failed = [](const Outcome& outcome) { return !outcome.errors.empty(); };
  if (std::ranges::all_of(trial.records, failed)) {
    Error error = errors.front();
    error.kind = Error::Kind::kFailed;
    return error;
  }
  const auto first = std::ranges::find_if(trial.records, failed);
  report +=
      fmt::format("warning: {}{}\n", first == trial.records.end() ? "" : first->Where() + ": ",
                  Diagnose(errors.front()));
  return {};
}

}  // namespace

Result<Inspection> Inspect(const Recipe& recipe, const Registry& registry, bool connects) {
  HR_ASSIGN(Pipeline pipeline, BuildPipeline(recipe, registry));
  HR_TRY(pipeline.source->RequireInput());
  HR_ASSIGN(const Setting root, recipe.Resolve());
  std::string sinks;
  HR_ASSIGN(const std::set<size_t> probed, ProbeSinks(pipeline, connects, sinks));
  Inspection inspection;
  if (const std::string_view reason = ReasonNotToSample(root, connects); !reason.empty()) {
    HR_ASSIGN(inspection.report, DescribeSteps(pipeline, nullptr));
    inspection.report += fmt::format("{}tried no records: {}\n", sinks, reason);
    return inspection;
  }
  HR_ASSIGN(const Trial trial, TrySample(pipeline, probed));
  HR_ASSIGN(inspection.report, DescribeSteps(pipeline, &trial));
  inspection.report += sinks;
  inspection.verdict = Judge(trial, inspection.report);
  return inspection;
}

}  // namespace headrace::authoring
