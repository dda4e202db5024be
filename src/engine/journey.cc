#include "engine/journey.h"

#include <algorithm>
#include <ranges>

namespace headrace {

Counts& Counts::operator+=(const Counts& more) {
  in += more.in;
  out += more.out;
  dropped += more.dropped;
  dead += more.dead;
  source_bytes += more.source_bytes;
  return *this;
}

Journey::Journey(Batch source_batch, const Pipeline& pipeline)
    : batch(std::move(source_batch)), steps(pipeline.steps.size()), sinks(pipeline.sinks.size()) {
  for (size_t i = 0; i < sinks.size() && !batch.only_sinks.empty(); ++i) {
    if (std::ranges::count(batch.only_sinks, pipeline.sinks[i]->id()) == 0)
      sinks[i].has_records = Position::kAllRecords;
  }
}

const Messages& Journey::InputOf(size_t stage) const {
  stage = std::min(stage, steps.size());
  return stage <= batch.first_step ? batch.messages : steps[stage - 1].messages;
}

std::span<const Failure> Journey::FailuresOf(size_t stage) const {
  return stage < steps.size() ? steps[stage].failures
                              : sinks[stage - steps.size()].encoded.rejected;
}

uint32_t Journey::SourceRow(size_t stage, uint32_t row) const {
  for (size_t step = std::min(stage, steps.size()); step > batch.first_step; --step)
    row = steps[step - 1].parents[row];
  return row;
}

Status Journey::Encode(size_t sink_index, Sink& sink) {
  SinkPart& part = sinks[sink_index];
  const Messages& messages = InputOf(steps.size());
  const auto rows = std::views::iota(uint32_t{0}, static_cast<uint32_t>(messages.size()));
  const auto is_held = [&](uint32_t row) {
    return batch.origins[SourceRow(steps.size(), row)].record <= part.has_records;
  };
  part.first_row = std::ranges::partition_point(rows, is_held) - rows.begin();
  HR_ASSIGN(part.encoded, sink.Encode(messages, part.first_row));
  return {};
}

DeadLetter Journey::LetterFor(size_t stage, const Failure& failure) const {
  std::string output;
  uint32_t row = failure.row;
  for (size_t step = std::min(stage, steps.size()); step > batch.first_step; --step) {
    const std::vector<uint32_t>& parents = steps[step - 1].parents;
    const auto siblings = std::ranges::equal_range(parents, parents[row]);
    if (siblings.size() > 1)
      output.insert(0, fmt::format(".{}", row - (siblings.begin() - parents.begin())));
    row = parents[row];
  }
  const Reentry* reentry = batch.reentries.empty() ? nullptr : &batch.reentries[row];
  if (reentry != nullptr) output.insert(0, reentry->output);
  if (output.starts_with('.')) output.erase(0, 1);

  DeadLetter letter{
      .split = batch.split,
      .origin = batch.origins[row],
      .output = std::move(output),
      .split_name = batch.split_name,
      .error = failure.error,
      .original = reentry != nullptr ? reentry->original : std::string(batch.messages[row])};
  if (const std::string_view input = InputOf(stage)[failure.row]; input != letter.original)
    letter.input = input;
  return letter;
}

std::vector<DeadLetter> Journey::DeadLetters(const Pipeline& pipeline) const {
  std::vector<DeadLetter> letters;
  const auto add_for_all_sinks = [&](DeadLetter letter) {
    for (size_t i = 0; i < sinks.size(); ++i) {
      if (letter.origin.record > sinks[i].has_records)
        letter.sinks.push_back(pipeline.sinks[i]->id());
    }
    if (!letter.sinks.empty()) letters.push_back(std::move(letter));
  };

  for (const Unreadable& bad : batch.unreadable) {
    add_for_all_sinks({.split = batch.split,
                       .origin = bad.origin,
                       .split_name = batch.split_name,
                       .error = bad.error,
                       .original = bad.bytes,
                       .overflow = bad.overflow});
  }
  for (size_t stage = 0; stage < steps.size() + sinks.size(); ++stage) {
    for (const Failure& failure : FailuresOf(stage)) {
      DeadLetter letter = LetterFor(stage, failure);
      if (stage < steps.size()) {
        letter.stage = DeadLetter::Stage::kStep;
        letter.step_index = stage;
        letter.step = pipeline.steps[stage]->name();
        letter.code_version = pipeline.steps[stage]->version();
        add_for_all_sinks(std::move(letter));
      } else {
        letter.stage = DeadLetter::Stage::kSink;
        if (!steps.empty()) letter.code_version = pipeline.steps.back()->version();
        letter.sinks = {pipeline.sinks[stage - steps.size()]->id()};
        letters.push_back(std::move(letter));
      }
    }
  }
  std::ranges::stable_sort(letters, {},
                           [](const DeadLetter& letter) { return letter.origin.record; });
  return letters;
}

Counts Journey::Count() const {
  Counts counts{.in = batch.records(), .source_bytes = batch.source_bytes};
  for (const StepOutput& step : steps) {
    uint64_t answered = step.failures.size();
    for (size_t i = 0; i < step.parents.size(); ++i)
      answered += i == 0 || step.parents[i] != step.parents[i - 1] ? 1 : 0;
    counts.dropped += step.done - answered;
  }
  for (const SinkPart& sink : sinks) {
    const uint64_t accepted =
        InputOf(steps.size()).size() - sink.first_row - sink.encoded.rejected.size();
    counts.out = std::max(counts.out, accepted);
  }
  return counts;
}

}  // namespace headrace
