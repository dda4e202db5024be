#include "authoring/comparison.h"

#include <algorithm>
#include <array>
#include <set>

#include "authoring/display.h"
#include "authoring/record_diff.h"
#include "authoring/record_pairing.h"
#include "authoring/stub_sources.h"
#include "core/log.h"
#include "core/text.h"
#include "pipeline/build.h"

namespace headrace::authoring {
namespace {

using Example = Comparison::Example;
using Kind = FieldChange::Kind;

/// A split's place in the order of reading, and a record's number. Its name would differ between
/// two copies of a project.
using Key = std::pair<size_t, uint64_t>;

std::vector<Key> KeysOf(const Trial& trial) {
  std::map<std::string_view, size_t> splits;
  for (const Batch& batch : trial.batches) splits.emplace(batch.split, splits.size());
  std::vector<Key> keys;
  keys.reserve(trial.records.size());
  for (const Outcome& outcome : trial.records)
    keys.emplace_back(splits[outcome.batch->split], outcome.origin.record);
  return keys;
}

std::vector<std::string_view> TextsOf(std::span<const Outcome::Output> outputs) {
  std::vector<std::string_view> texts;
  for (const Outcome::Output& output : outputs) texts.push_back(output.text);
  return texts;
}

class Comparer {
 public:
  Comparer(const ComparisonOptions& options, std::vector<std::string> sinks, Comparison& result)
      : options_(options), sinks_(std::move(sinks)), result_(result) {}

  /// A record that only one version's source gave counts as dropped by the other.
  void Records(const Trial& before, const Trial& after) {
    const std::vector<Key> old_keys = KeysOf(before);
    const std::vector<Key> new_keys = KeysOf(after);
    if (old_keys == new_keys) {
      for (size_t i = 0; i < before.records.size(); ++i) Pair(before.records[i], after.records[i]);
      return;
    }
    std::multimap<Key, const Outcome*> news;
    for (size_t i = 0; i < new_keys.size(); ++i) news.emplace(new_keys[i], &after.records[i]);
    for (size_t i = 0; i < old_keys.size(); ++i) {
      const auto fresh = news.extract(old_keys[i]);
      Pair(before.records[i], fresh ? *fresh.mapped() : Nothing(before.records[i]));
    }
    for (const auto& [key, fresh] : news) Pair(Nothing(*fresh), *fresh);
  }

  /// When code on a set of rows leaves no way from an output back to its record.
  void Results(const Trial& before, const Trial& after) {
    for (size_t sink = 0; sink < sinks_.size(); ++sink) {
      const std::vector<std::string_view> olds = before.OutputsFor(sink);
      const std::vector<std::string_view> news = after.OutputsFor(sink);
      const std::vector<size_t> partners = PairRecords(olds, news, options_.ignored);
      std::vector<bool> is_paired(news.size());
      for (size_t i = 0; i < olds.size(); ++i) {
        const auto where = [&] { return "the result " + Excerpt(olds[i], 40); };
        if (partners[i] == kNoPartner) {
          Note(result_.newly_dropped, [&] { return Example{"the result", Excerpt(olds[i])}; });
          continue;
        }
        is_paired[partners[i]] = true;
        NoteChanges(InSink(sink, DiffRecords(olds[i], news[partners[i]], options_.ignored)), where);
      }
      for (size_t i = 0; i < news.size(); ++i) {
        if (is_paired[i]) continue;
        Note(result_.newly_delivered, [&] { return Example{"the result", "", Excerpt(news[i])}; });
      }
    }
    // An aggregate keeps its rows when records go missing from it, and only its values change.
    if (result_.changed > 0 && result_.newly_dropped.records == 0 && !after.derived.empty())
      result_.newly_dropped = std::move(no_longer_pooled_);
    const auto failed = [](const Outcome& outcome) { return !outcome.errors.empty(); };
    auto excused = std::ranges::count_if(before.derived, failed);
    for (const Outcome& fresh : after.derived) {
      if (failed(fresh) && excused-- <= 0) NoteFailure(fresh);
    }
  }

  bool compares_outputs = true;

 private:
  static Outcome Nothing(const Outcome& of) { return {of.batch, of.origin, of.row}; }

  void Pair(const Outcome& old, const Outcome& fresh) {
    ++result_.records;
    if (fresh.errors.size() > old.errors.size()) {
      NoteFailure(fresh);
      return;
    }
    if (!fresh.errors.empty()) ++result_.still_failing;
    const auto as_input = [&] { return Example{old.Where(), Excerpt(old.Input())}; };
    if (old.was_pooled && fresh.was_dropped()) Note(no_longer_pooled_, as_input);
    if (!compares_outputs || (old.outputs.empty() && fresh.outputs.empty())) return;
    if (fresh.outputs.empty()) {
      Note(result_.newly_dropped, as_input);
    } else if (old.outputs.empty()) {
      Note(result_.newly_delivered,
           [&] { return Example{fresh.Where(), "", Excerpt(fresh.outputs.front().text)}; });
    } else {
      NoteChanges(Changes(old, fresh), [&] { return old.Where(); });
    }
  }

  std::vector<FieldChange> Changes(const Outcome& old, const Outcome& fresh) const {
    std::vector<FieldChange> all;
    for (size_t sink = 0; sink < sinks_.size(); ++sink) {
      const auto olds = std::ranges::equal_range(old.outputs, sink, {}, &Outcome::Output::sink);
      const auto news = std::ranges::equal_range(fresh.outputs, sink, {}, &Outcome::Output::sink);
      const auto add = [&](std::vector<FieldChange> changes) {
        std::ranges::move(InSink(sink, std::move(changes)), std::back_inserter(all));
      };
      if (olds.size() == news.size()) {
        for (ptrdiff_t i = 0; i < std::ssize(olds); ++i)
          add(DiffRecords(olds[i].text, news[i].text, options_.ignored));
        continue;
      }
      add({{Kind::kChanged, "", "(number of outputs)", std::to_string(olds.size()),
            std::to_string(news.size())}});
      const std::vector<size_t> partners =
          PairRecords(TextsOf(olds), TextsOf(news), options_.ignored);
      for (ptrdiff_t i = 0; i < std::ssize(olds); ++i) {
        if (partners[i] == kNoPartner) continue;
        add(DiffRecords(olds[i].text, std::span(news)[partners[i]].text, options_.ignored));
      }
    }
    return all;
  }

  std::vector<FieldChange> InSink(size_t sink, std::vector<FieldChange> changes) const {
    if (sinks_.size() == 1) return changes;
    for (FieldChange& change : changes) change.field += " in " + sinks_[sink];
    return changes;
  }

  template <typename Where>
  void NoteChanges(const std::vector<FieldChange>& changes, const Where& where) {
    if (!changes.empty()) ++result_.changed;
    // A record counts once for a field, however many items of a list have changed.
    std::set<const Comparison::Group*> counted;
    for (const FieldChange& change : changes) {
      Comparison::Group& group = result_.fields[{change.field, NameOf(change.kind)}];
      if (!counted.insert(&group).second) continue;
      Note(group, [&] {
        auto [before, after] = Contrast(change.before, change.after);
        return Example{where(), std::move(before), std::move(after)};
      });
    }
  }

  void NoteFailure(const Outcome& outcome) {
    const Error& error = outcome.errors.back();
    // The rest of a message tends to quote the record.
    const std::string cause = error.place.path.empty()
                                  ? error.message.substr(0, error.message.find_first_of(":,\n"))
                                  : error.place.ToString();
    Note(result_.newly_failing[cause], [&] {
      return Example{outcome.Where(), Excerpt(outcome.Input()), Excerpt(error.message, 300)};
    });
  }

  template <typename MakeExample>
  void Note(Comparison::Group& group, const MakeExample& make_example) const {
    if (++group.records <= options_.examples) group.examples.push_back(make_example());
  }

  const ComparisonOptions& options_;
  std::vector<std::string> sinks_;
  Comparison& result_;
  Comparison::Group no_longer_pooled_;
};

bool AreSame(const Setting& one, const Setting& other) {
  return one.key == other.key && one.text == other.text && one.base == other.base &&
         std::ranges::equal(one.children, other.children, AreSame);
}

Result<bool> ShareSource(const Recipe& old_recipe, const Recipe& new_recipe) {
  HR_ASSIGN(const Setting one, old_recipe.Resolve());
  HR_ASSIGN(const Setting other, new_recipe.Resolve());
  return AreSame(*one.Find("source"), *other.Find("source"));
}

/// Whether one number type can take another's values depends on them, so the sink judges that.
bool IsNumberType(std::string_view type) {
  const std::array prefixes{"int", "uint", "float", "double", "decimal"};
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return type.starts_with(prefix); });
}

std::string WhyRefused(const ColumnChange& change, const Sink& sink) {
  const auto is_known = [](const std::string& type) { return !type.empty() && type != "null"; };
  const bool keeps_old_rows = sink.resume() != Sink::Resume::kNever && !sink.commits_once();
  if (!keeps_old_rows || !is_known(change.before) || !is_known(change.after) ||
      (IsNumberType(change.before) && IsNumberType(change.after))) {
    return "";
  }
  return "the rows that it has already keep their type";
}

Status CompareSchemas(const Records& olds, const Records& news, const Sink& sink,
                      const std::string& name, Comparison& result) {
  if (!olds.rows || !news.rows) return {};
  HR_ASSIGN(const std::vector<ColumnType> old_columns, ColumnsOf(olds));
  HR_ASSIGN(const std::vector<ColumnType> new_columns, ColumnsOf(news));
  for (const ColumnChange& change : DiffColumns(old_columns, new_columns))
    result.schema.push_back({name, change, WhyRefused(change, sink)});
  return {};
}

std::set<size_t> ProbeSinks(const Pipeline& pipeline) {
  std::set<size_t> probed;
  for (size_t i = 0; i < pipeline.sinks.size(); ++i) {
    if (const Status status = pipeline.sinks[i]->Probe(); status.ok()) {
      probed.insert(i);
    } else {
      Log("warning: records that the sink would reject go unnoticed: {}", status.error().message);
    }
  }
  return probed;
}

bool FailsOnAll(const Trial& trial) {
  return !trial.records.empty() && std::ranges::all_of(trial.records, [](const Outcome& outcome) {
    return !outcome.errors.empty() && outcome.outputs.empty() && !outcome.was_pooled;
  });
}

Result<Trial> TryVersion(std::string_view which, Pipeline& pipeline, TrialOptions options) {
  Result<Trial> trial = Try(pipeline, std::move(options));
  if (trial.ok()) return trial;
  Error error = trial.error();
  error.message = fmt::format("the {} version stops the run: {}", which, error.message);
  return error;
}

}  // namespace

uint64_t Comparison::CountNewlyFailing() const {
  uint64_t count = 0;
  for (const auto& [cause, group] : newly_failing) count += group.records;
  return count;
}

Result<Comparison> Compare(const Recipe& old_recipe, const Recipe& new_recipe,
                           const Registry& registry, const ComparisonOptions& options) {
  HR_ASSIGN(Pipeline old, BuildPipeline(old_recipe, registry));
  HR_ASSIGN(Pipeline fresh, BuildPipeline(new_recipe, registry));
  if (old.sinks.size() != fresh.sinks.size()) {
    return BadUsage("the old version has {} and the new one {}", Count(old.sinks.size(), "sink"),
                    fresh.sinks.size())
        .Hint("sinks are compared in the order that they are listed");
  }
  for (Pipeline* pipeline : {&old, &fresh})
    LimitTimeouts(*pipeline, options.max_timeouts, "; --max-timeouts lets more through");
  HR_ASSIGN(const Trial before,
            TryVersion("old", old, {nullptr, options.max_records, ProbeSinks(old)}));
  if (before.records.empty()) return Failed("the source has no records to compare");

  TrialOptions again{nullptr, options.max_records, ProbeSinks(fresh)};
  HR_ASSIGN(const bool shares_source, ShareSource(old_recipe, new_recipe));
  if (shares_source) {
    std::vector<Batch> read(before.batches.begin(), before.batches.end());
    std::erase_if(read, [](const Batch& batch) { return batch.first_step > 0; });
    again.source = NewMemorySource(std::move(read));
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < old.sinks.size(); ++i) {
    Sink& sink = *fresh.sinks[i];
    names.push_back(DisplayPath(sink.id()));
    // The sink starts from the columns that the old version would have given it.
    const Records& sample = before.samples[old.InputNode(old.SinkStage(i))];
    if (sample.rows && sink.shape() == Shape::kRows && again.probed_sinks.contains(i) &&
        sink.id() == old.sinks[i]->id() && !sink.commits_once()) {
      std::ignore = sink.Encode(sample, 0);
    }
  }
  HR_ASSIGN(const Trial after, TryVersion("new", fresh, std::move(again)));
  if (FailsOnAll(before) && FailsOnAll(after)) {
    return Failed("both versions fail on every record, so nothing was compared. The first:\n{}",
                  Diagnose(after.records.front().errors.front()));
  }

  Comparison result{.reached_limit = before.records.size() >= options.max_records,
                    .old_time = before.profile.TimeInSteps(),
                    .new_time = after.profile.TimeInSteps()};
  Comparer comparer(options, names, result);
  comparer.compares_outputs = before.is_traced && after.is_traced;
  comparer.Records(before, after);
  if (!comparer.compares_outputs) comparer.Results(before, after);
  for (size_t i = 0; i < names.size(); ++i) {
    HR_TRY(CompareSchemas(before.samples[old.InputNode(old.SinkStage(i))],
                          after.samples[fresh.InputNode(fresh.SinkStage(i))], *fresh.sinks[i],
                          names[i], result));
    if (!after.refusals[i].ok())
      result.schema.push_back({names[i], {}, after.refusals[i].error().message});
  }
  return result;
}

}  // namespace headrace::authoring
