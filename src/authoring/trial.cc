#include "authoring/trial.h"

#include <algorithm>

#include "authoring/display.h"
#include "authoring/stub_sources.h"
#include "core/log.h"
#include "engine/run.h"
#include "pipeline/wiring.h"

namespace headrace::authoring {
namespace {

class Collector {
 public:
  Collector(Pipeline& pipeline, const std::set<size_t>& probed_sinks)
      : pipeline_(pipeline), probed_sinks_(probed_sinks) {
    trial.samples.resize(pipeline.steps.size() + 1);
    trial.is_traced = !pipeline.has_set_wide_step();
    trial.refusals.resize(pipeline.sinks.size());
  }

  void Add(const Journey& journey) {
    trial.profile.Add(journey);
    KeepSamples(journey);
    const Batch& batch = trial.batches.emplace_back(journey.batch);
    std::vector<Outcome>& all = journey.is_derived ? trial.derived : trial.records;
    const auto first = std::ssize(all);
    for (uint32_t row = 0; row < batch.origins.size(); ++row)
      all.push_back({&batch, batch.origins[row], row});
    const std::span<Outcome> outcomes = std::span(all).subspan(first);
    for (size_t step = batch.first_step; step < pipeline_.steps.size(); ++step)
      AddStep(journey, step, outcomes);
    for (size_t sink = 0; sink < pipeline_.sinks.size(); ++sink) AddSink(journey, sink, outcomes);

    for (const Unreadable& bad : batch.unreadable)
      all.push_back({.batch = &batch, .origin = bad.origin, .errors = {bad.error}});
    if (batch.unreadable.empty()) return;
    std::ranges::stable_sort(all.begin() + first, all.end(), {},
                             [](const Outcome& outcome) { return outcome.origin.record; });
  }

  Trial trial;

 private:
  void KeepSamples(const Journey& journey) {
    for (size_t node = journey.batch.first_step; node < trial.samples.size(); ++node) {
      const Records& records = node == journey.batch.first_step ? journey.batch.records
                                                                : journey.steps[node - 1].records;
      if (trial.samples[node].size() == 0 && (records.size() > 0 || records.rows))
        trial.samples[node] = records;
    }
  }

  void AddStep(const Journey& journey, size_t step, std::span<Outcome> outcomes) {
    if (journey.steps[step].are_parents_guessed) trial.is_traced = false;
    for (const Failure& failure : journey.FailuresOf(step))
      outcomes[journey.SourceRow(step, failure.row)].errors.push_back(failure.error);
    if (!pipeline_.steps[step]->is_set_wide()) return;
    for (uint32_t row = 0; row < journey.InputOf(step).size(); ++row)
      outcomes[journey.SourceRow(step, row)].was_pooled = true;
  }

  void AddSink(const Journey& journey, size_t sink, std::span<Outcome> outcomes) {
    const size_t stage = pipeline_.SinkStage(sink);
    const Records& records = journey.InputOf(stage);
    if (records.size() == 0) return;
    const std::vector<Failure> rejected = RejectedBy(sink, records);
    trial.buffers.push_back(records.messages.buffer);
    auto failure = rejected.begin();
    for (uint32_t row = 0; row < records.size(); ++row) {
      Outcome& outcome = outcomes[journey.SourceRow(stage, row)];
      if (failure != rejected.end() && failure->row == row) {
        outcome.errors.push_back((failure++)->error);
      } else if (records.rows) {
        outcome.outputs.push_back({sink, trial.texts.emplace_back(records.rows->Text(row))});
      } else {
        outcome.outputs.push_back({sink, records.messages[row]});
      }
    }
  }

  /// Encoding judges the records and, since its `write` is never called, delivers none.
  std::vector<Failure> RejectedBy(size_t sink, const Records& records) {
    if ((records.rows && !probed_sinks_.contains(sink)) || !trial.refusals[sink].ok()) return {};
    Result<Encoded> encoded = pipeline_.sinks[sink]->Encode(records, 0);
    trial.refusals[sink] = encoded.status();
    return encoded.ok() ? std::move(encoded->rejected) : std::vector<Failure>();
  }

  Pipeline& pipeline_;
  const std::set<size_t>& probed_sinks_;
};

class StubSink final : public Sink {
 public:
  const std::string& id() const override { return id_; }
  Resume resume() const override { return Resume::kNever; }
  bool commits_once() const override { return true; }
  Status Open(const std::string& /*pipeline*/) override { return {}; }
  Result<SinkProgress> Begin(const SinkStart& /*start*/) override { return SinkProgress(); }
  Result<Encoded> Encode(const Records& /*records*/, size_t /*first_row*/) override {
    return Encoded();
  }
  Result<std::string> Prepare(const CommitInfo& /*commit*/) override { return ""; }
  Status Commit(const std::string& /*prepared*/) override { return {}; }

 private:
  std::string id_;
};

}  // namespace

std::string Outcome::Where() const { return DescribeOrigin(batch->split_name, origin); }

std::string Outcome::Input() const {
  if (row) return batch->records.Store(*row).text;
  return std::ranges::find(batch->unreadable, origin.record,
                           [](const Unreadable& bad) { return bad.origin.record; })
      ->bytes;
}

std::vector<std::string_view> Trial::OutputsFor(size_t sink) const {
  std::vector<std::string_view> found;
  for (const std::vector<Outcome>* outcomes : {&records, &derived}) {
    for (const Outcome& outcome : *outcomes) {
      for (const Outcome::Output& output : outcome.outputs) {
        if (output.sink == sink) found.push_back(output.text);
      }
    }
  }
  return found;
}

std::vector<Error> Trial::Errors() const {
  std::vector<Error> errors;
  for (const std::vector<Outcome>* outcomes : {&records, &derived}) {
    for (const Outcome& outcome : *outcomes)
      errors.insert(errors.end(), outcome.errors.begin(), outcome.errors.end());
  }
  return errors;
}

uint64_t Trial::CountDropped() const {
  return std::ranges::count_if(records, &Outcome::was_dropped) +
         std::ranges::count_if(derived, &Outcome::was_dropped);
}

Result<Trial> Try(Pipeline& pipeline, TrialOptions options) {
  pipeline.settings.stop_on_mass_failure = false;
  Collector collector(pipeline, options.probed_sinks);
  RunObserver observer{.interrupted = options.interrupted};
  observer.on_batch = [&](const Journey& journey) {
    collector.Add(journey);
    return Status();
  };
  std::unique_ptr<Source> own = std::move(pipeline.source);
  pipeline.source = NewLimitedSource(options.source ? *options.source : *own, options.max_records,
                                     options.may_repeat);
  const Status ran = RunTrial(pipeline, observer);
  pipeline.source = std::move(own);
  HR_TRY(ran);
  return std::move(collector.trial);
}

Result<std::vector<std::string>> SampleSource(Pipeline pipeline, uint64_t max_records) {
  Pipeline bare{.source = std::move(pipeline.source), .settings = pipeline.settings};
  bare.sinks.push_back(std::make_unique<StubSink>());
  Wiring wiring(bare);
  HR_TRY(wiring.AddSource(bare.source->shape(), bare.source->declared_schema()));
  HR_TRY(wiring.ConnectSinks({nullptr}));
  HR_ASSIGN(const Trial trial, Try(bare, {.max_records = max_records}));
  for (const Outcome& outcome : trial.records) {
    for (const Error& error : outcome.errors)
      Log("warning: leaving out {}: {}", outcome.Where(), error.message);
  }
  const std::vector<std::string_view> texts = trial.OutputsFor(0);
  return std::vector<std::string>(texts.begin(), texts.end());
}

}  // namespace headrace::authoring
