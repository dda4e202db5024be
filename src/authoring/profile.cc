#include "authoring/profile.h"

#include <algorithm>

#include "core/text.h"

namespace headrace::authoring {

void Profile::Add(const Journey& journey) {
  if (journey.sequence == 0) *this = {};
  steps_ = journey.steps.size();
  stages_.resize(journey.times.size());
  const Batch& batch = journey.batch;
  if (journey.is_derived) {
    stages_[batch.first_step - 1].out += batch.records.size();
    stages_[batch.first_step - 1].time += journey.read_time;
  } else {
    source_.time += journey.read_time;
    source_.in += batch.size();
    source_.out += batch.records.size();
    source_.failed += batch.unreadable.size();
  }
  for (size_t i = batch.first_step; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    const size_t in = journey.InputOf(i).size();
    const size_t failed = journey.FailuresOf(i).size();
    stage.in += in;
    stage.failed += failed;
    stage.out += i < steps_ ? journey.steps[i].records.size()
                            : in - failed - journey.sinks[i - steps_].first_row;
    stage.time += journey.times[i];
  }
}

Profile::Seconds Profile::TimeInSteps() const {
  Seconds total{};
  for (size_t i = 0; i < steps_; ++i) total += stages_[i].time;
  return total;
}

std::string Profile::Report(const Pipeline& pipeline) const {
  std::vector<std::pair<std::string, Stage>> rows{{"source", source_}};
  for (size_t i = 0; i < stages_.size(); ++i) {
    rows.emplace_back(i < steps_ ? pipeline.steps[i]->name()
                                 : "encode for " + DisplayPath(pipeline.sinks[i - steps_]->id()),
                      stages_[i]);
  }
  size_t width = 0;
  Seconds total(1e-9);
  for (const auto& [name, stage] : rows) {
    width = std::max(width, name.size());
    total += stage.time;
  }
  std::string report = fmt::format("{:<{}} {:>11} {:>11} {:>9} {:>8} {:>6} {:>10}\n", "stage",
                                   width, "in", "out", "failed", "seconds", "share", "us/record");
  for (const auto& [name, stage] : rows) {
    report += fmt::format(
        "{:<{}} {:>11} {:>11} {:>9} {:>8.3f} {:>5.0f}% {:>10.2f}\n", name, width,
        WithCommas(stage.in), WithCommas(stage.out), WithCommas(stage.failed), stage.time.count(),
        100 * (stage.time / total),
        1e6 * stage.time.count() / static_cast<double>(std::max<uint64_t>(stage.in, 1)));
  }
  for (const auto& step : pipeline.steps) {
    const std::vector<std::string> lines = step->Describe();
    if (!lines.empty()) report += fmt::format("{}\n  {}\n", step->name(), Join(lines, "\n  "));
  }
  report.pop_back();
  return report;
}

}  // namespace headrace::authoring
