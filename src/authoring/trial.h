#pragma once

// Runs a pipeline with no effect on its sinks or state, and keeps what became of each record.

#include <atomic>
#include <deque>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "authoring/profile.h"
#include "core/registry.h"
#include "pipeline/recipe.h"

namespace headrace::authoring {

inline constexpr uint64_t kAllRecords = UINT64_MAX;

/// What became of one record of the source, or of one row of a set-wide step's result.
struct Outcome {
  struct Output {
    size_t sink;
    std::string_view text;
  };

  const Batch* batch;
  Origin origin;
  /// Absent if the source could not read it.
  std::optional<uint32_t> row{};
  std::vector<Output> outputs{};
  std::vector<Error> errors{};
  /// A set-wide step took it, so it has no outputs of its own.
  bool was_pooled = false;

  bool was_dropped() const { return outputs.empty() && errors.empty() && !was_pooled; }
  /// Such as "logs/a.jsonl:12".
  std::string Where() const;
  /// The record as it entered.
  std::string Input() const;
};

/// Outcomes point into it, so it cannot be copied.
struct Trial {
  Trial() = default;
  Trial(Trial&&) noexcept = default;
  Trial& operator=(Trial&&) noexcept = default;

  /// In the order of the source.
  std::vector<Outcome> records;
  std::vector<Outcome> derived;
  /// Whether each output is with the record that made it. Code on a set of rows does not say.
  bool is_traced = true;
  /// By node: its first batch that has records or, failing that, a schema.
  std::vector<Records> samples;
  Profile profile;
  /// By sink: why it could not take such rows at all.
  std::vector<Status> refusals;

  std::deque<Batch> batches;
  std::vector<std::shared_ptr<SharedBuffer>> buffers;
  std::deque<std::string> texts;

  std::vector<std::string_view> OutputsFor(size_t sink) const;
  std::vector<Error> Errors() const;
  uint64_t CountDropped() const;
};

struct TrialOptions {
  /// Stands in for the pipeline's own source.
  std::unique_ptr<Source> source{};
  uint64_t max_records = kAllRecords;
  /// Sinks of text always judge their records. So do these sinks of rows, which have been probed.
  /// They remember the columns, which affects a later trial.
  std::set<size_t> probed_sinks{};
  /// A later trial may read the same source, which then has to keep what it cannot read again.
  bool may_repeat = false;
  const std::atomic<bool>* interrupted = nullptr;
};

/// A bad record is in the result, however many there are. What would stop a run fails the trial.
Result<Trial> Try(Pipeline& pipeline, TrialOptions options = {});

/// The first records of the pipeline's source as text, rows as JSON. No step is run.
Result<std::vector<std::string>> SampleSource(Pipeline pipeline, uint64_t max_records);

/// Code or a pipeline to try, in the words of the command line.
struct Subject {
  /// A pipeline file, or one or more of FILE[:NAME] and built-in steps.
  std::vector<std::string> targets{};
  /// Each KEY=VALUE.
  std::vector<std::string> properties{};
  std::vector<std::string> sets{};
  /// Where relative paths start.
  fs::path folder = fs::current_path();
};

/// How the tools come by pipelines, without knowing any component or flag.
struct Workshop {
  const Registry& registry;
  std::function<Result<Recipe>(const Subject&)> recipe_for;
};

}  // namespace headrace::authoring
