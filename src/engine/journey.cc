#include "engine/journey.h"

#include <algorithm>
#include <ranges>

#include "core/secrets.h"

namespace headrace {
namespace {

/// A row and the message made of it have the same text, but a step takes only one of them.
bool CanStandFor(const StoredRecord& original, const StoredRecord& input) {
  const auto is_message = [](const StoredRecord& record) {
    return record.layout.empty() || record.layout == kJsonLayout || record.layout == kLinesLayout;
  };
  return original == input ||
         (original.text == input.text && is_message(original) && is_message(input));
}

}  // namespace

Counts& Counts::operator+=(const Counts& more) {
  in += more.in;
  out += more.out;
  dropped += more.dropped;
  dead += more.dead;
  source_bytes += more.source_bytes;
  return *this;
}

Journey::Journey(Batch source_batch, const Pipeline& pipeline)
    : batch(std::move(source_batch)),
      steps(pipeline.steps.size()),
      sinks(pipeline.sinks.size()),
      times(pipeline.stages()),
      pipeline_(pipeline) {
  for (size_t i = 0; i < sinks.size() && !batch.only_sinks.empty(); ++i) {
    if (std::ranges::count(batch.only_sinks, pipeline.sinks[i]->id()) == 0)
      sinks[i].has_records = Position::kAllRecords;
  }
}

const Records& Journey::At(size_t node) const {
  static const Records kNothing;
  if (node == batch.first_step) return batch.records;
  return node == 0 ? kNothing : steps[node - 1].records;
}

std::span<const Failure> Journey::FailuresOf(size_t stage) const {
  return stage < steps.size() ? steps[stage].failures
                              : sinks[stage - steps.size()].encoded.rejected;
}

uint32_t Journey::Ancestor(size_t stage, uint32_t row, size_t node) const {
  for (size_t at = pipeline_.InputNode(stage); at > node; at = pipeline_.InputNode(at - 1))
    row = steps[at - 1].parents[row];
  return row;
}

Status Journey::Encode(size_t sink) {
  SinkPart& part = sinks[sink];
  const size_t stage = pipeline_.SinkStage(sink);
  const Records& records = InputOf(stage);
  const auto rows = std::views::iota(uint32_t{0}, static_cast<uint32_t>(records.size()));
  const auto is_held = [&](uint32_t row) {
    return batch.origins[SourceRow(stage, row)].record <= part.has_records;
  };
  if (!batch.origins.empty() && batch.origins.front().record <= part.has_records &&
      part.has_records < batch.origins.back().record &&
      std::ranges::any_of(steps, &StepOutput::are_parents_guessed)) {
    return Failed("{} has had part of {}, and code on rows does not say which results those made",
                  DisplayPath(pipeline_.sinks[sink]->id()), batch.split_name)
        .Hint("give each sink a pipeline of its own, or add --reset");
  }
  part.first_row = std::ranges::partition_point(rows, is_held) - rows.begin();
  const auto start = std::chrono::steady_clock::now();
  HR_ASSIGN(part.encoded, pipeline_.sinks[sink]->Encode(records, part.first_row));
  times[stage] = std::chrono::steady_clock::now() - start;
  if (part.encoded.trace)
    part.encoded.trace(batch.split,
                       [&](uint32_t row) { return batch.origins[SourceRow(stage, row)].record; });
  return {};
}

DeadLetter Journey::LetterFor(size_t stage, const Failure& failure) const {
  std::string output;
  uint32_t row = failure.row;
  // Stands for the original, where there is no telling which record that was.
  std::optional<StoredRecord> made_by_code;
  for (size_t at = pipeline_.InputNode(stage); at > batch.first_step;
       at = pipeline_.InputNode(at - 1)) {
    const std::vector<uint32_t>& parents = steps[at - 1].parents;
    const auto siblings = std::ranges::equal_range(parents, parents[row]);
    if (steps[at - 1].are_parents_guessed) made_by_code = steps[at - 1].records.Store(row);
    if (siblings.size() > 1 || steps[at - 1].are_parents_guessed)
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
      .stage = stage < steps.size() ? DeadLetter::Stage::kStep : DeadLetter::Stage::kSink,
      .step_index = stage,
      .error = failure.error,
      .original = reentry != nullptr ? reentry->original : batch.records.Store(row)};
  if (made_by_code) {
    letter.original = std::move(*made_by_code);
    if (!letter.split_name.starts_with("near ")) letter.split_name.insert(0, "near ");
  }
  if (StoredRecord input = InputOf(stage).Store(failure.row); !CanStandFor(letter.original, input))
    letter.input = std::move(input);
  if (stage < steps.size()) letter.step = pipeline_.steps[stage]->name();
  // A sink, or a step that has no code, fails on what the nearest code before it made.
  for (size_t at = stage < steps.size() ? stage + 1 : pipeline_.InputNode(stage);
       at > 0 && letter.code_version.empty(); at = pipeline_.InputNode(at - 1)) {
    letter.code_version = pipeline_.steps[at - 1]->version();
  }
  return letter;
}

std::vector<DeadLetter> Journey::DeadLetters() const {
  std::vector<DeadLetter> letters;
  const auto add = [&](DeadLetter letter, const auto& was_bound_for) {
    for (size_t i = 0; i < sinks.size(); ++i) {
      if (letter.origin.record > sinks[i].has_records && was_bound_for(pipeline_.SinkStage(i))) {
        letter.sinks.push_back(pipeline_.sinks[i]->id());
      }
    }
    for (std::string* text : {&letter.error.message, &letter.error.hint, &letter.error.stack})
      *text = MaskSecrets(*text);
    if (!letter.sinks.empty()) letters.push_back(std::move(letter));
  };

  for (const Unreadable& bad : batch.unreadable) {
    add({.split = batch.split,
         .origin = bad.origin,
         .split_name = batch.split_name,
         .step = bad.parser,
         .code_version = bad.parser_version,
         .error = bad.error,
         .original = {bad.bytes, std::string(bad.parser.empty() ? "" : kFileLayout)},
         .overflow = bad.overflow},
        [](size_t) { return true; });
  }
  for (size_t stage = 0; stage < pipeline_.stages(); ++stage) {
    const auto follows = [&](size_t sink) {
      return stage < steps.size() ? pipeline_.Feeds(stage + 1, sink) : sink == stage;
    };
    for (const Failure& failure : FailuresOf(stage)) add(LetterFor(stage, failure), follows);
  }
  std::ranges::stable_sort(letters, {},
                           [](const DeadLetter& letter) { return letter.origin.record; });
  return letters;
}

Counts Journey::Count() const {
  Counts counts{.in = is_derived ? 0 : batch.size(), .source_bytes = batch.source_bytes};
  const size_t trunk = std::max(pipeline_.Trunk(), batch.first_step);
  for (size_t at = trunk; at > batch.first_step; at = pipeline_.InputNode(at - 1)) {
    if (pipeline_.steps[at - 1]->is_set_wide()) continue;
    const StepOutput& step = steps[at - 1];
    uint64_t answered = step.failures.size() + (step.parents.empty() ? 0 : 1);
    for (size_t i = 1; i < step.parents.size(); ++i)
      answered += step.parents[i] != step.parents[i - 1] ? 1 : 0;
    counts.dropped += InputOf(at - 1).size() - answered;
  }
  if (sinks.size() > 1) {
    CountBranches(trunk, counts);
  } else {
    counts.out = At(trunk).size() - sinks.front().first_row - sinks.front().encoded.rejected.size();
  }
  return counts;
}

/// A record is out if any sink took it, and dropped if no sink's condition wanted it.
void Journey::CountBranches(size_t trunk, Counts& counts) const {
  enum Fate : uint8_t { kUnwanted, kWanted, kTaken };
  std::vector<Fate> fates(At(trunk).size(), kUnwanted);
  const auto mark = [&](size_t stage, uint32_t row, Fate fate) {
    Fate& marked = fates[Ancestor(stage, row, trunk)];
    marked = std::max(marked, fate);
  };
  for (size_t stage = 0; stage < pipeline_.stages(); ++stage) {
    if (!pipeline_.Feeds(trunk, stage)) continue;
    std::span<const Failure> failures = FailuresOf(stage);
    for (const Failure& failure : failures) mark(stage, failure.row, kWanted);
    if (stage < steps.size()) continue;
    for (uint32_t row = 0, rows = InputOf(stage).size(); row < rows; ++row) {
      const bool failed = !failures.empty() && failures.front().row == row;
      failures = failures.subspan(failed ? 1 : 0);
      mark(stage, row, failed || row < sinks[stage - steps.size()].first_row ? kWanted : kTaken);
    }
  }
  counts.out = std::ranges::count(fates, kTaken);
  counts.dropped += std::ranges::count(fates, kUnwanted);
}

}  // namespace headrace
