#include "engine/replay_source.h"

#include <algorithm>

#include "core/limits.h"

namespace headrace {
namespace {

using Stage = DeadLetter::Stage;

class ReplaySource final : public Source {
 public:
  ReplaySource(const Pipeline& pipeline, LetterFilter filter)
      : pipeline_(pipeline), filter_(std::move(filter)) {}

  Status Open(const SourceStart& /*start*/) override {
    HR_ASSIGN(catalog_, Catalog::Open(pipeline_.settings.state));
    HR_ASSIGN(ids_, catalog_->FindLetters(filter_));
    return {};
  }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    std::optional<Batch> batch;
    bool is_full = false;
    for (; next_ < ids_.size() && !is_full; next_ += is_full ? 0 : 1) {
      HR_TRY(catalog_->ReadLetters({&ids_[next_], 1}, [&](DeadLetter& letter) -> Status {
        HR_ASSIGN(Batch home, BatchFor(letter));
        const auto route = [](const Batch& of) {
          return std::tie(of.split, of.split_name, of.first_step, of.only_sinks);
        };
        is_full = batch && (route(*batch) != route(home) || batch->records() >= max_records ||
                            batch->messages.bytes() >= kBatchBytes);
        if (!batch) batch = std::move(home);
        return is_full ? Status() : Add(letter, *batch);
      }));
    }
    return batch;
  }

 private:
  /// An empty batch that takes the letter's route.
  Result<Batch> BatchFor(const DeadLetter& letter) const {
    Batch batch{.split = letter.split, .split_name = letter.split_name};
    for (const auto& sink : pipeline_.sinks) {
      if (std::ranges::count(letter.sinks, sink->id()) > 0) batch.only_sinks.push_back(sink->id());
    }
    HR_ASSIGN(batch.first_step, FirstStep(letter));
    return batch;
  }

  Result<size_t> FirstStep(const DeadLetter& letter) const {
    const auto& steps = pipeline_.steps;
    // What a sink refused is mended by mending the code. That can be run again unless the record
    // had siblings, which have been delivered.
    if (letter.stage == Stage::kSink) return letter.output.empty() ? 0 : steps.size();
    if (letter.stage == Stage::kSource || letter.step_index == 0) return 0;
    if (letter.step_index < steps.size() && steps[letter.step_index]->name() == letter.step)
      return letter.step_index;
    if (const auto moved = std::ranges::find(steps, letter.step, &Step::name); moved != steps.end())
      return moved - steps.begin();
    if (letter.output.empty()) return 0;
    if (letter.step_index < steps.size()) return letter.step_index;
    return BadUsage("dead letter {} failed in {}, which the pipeline no longer has", letter.id,
                    letter.step);
  }

  static Status Add(DeadLetter& letter, Batch& batch) {
    if (letter.stage == Stage::kSource) {
      // No code can mend it.
      batch.unreadable.push_back(
          {letter.origin, std::move(letter.error), std::move(letter.original)});
      return {};
    }
    HR_TRY(batch.messages.Append(batch.first_step > 0 && letter.input ? *letter.input
                                                                      : letter.original));
    batch.origins.push_back(letter.origin);
    batch.reentries.push_back({letter.id, std::move(letter.output), std::move(letter.original)});
    return {};
  }

  const Pipeline& pipeline_;
  LetterFilter filter_;
  std::unique_ptr<Catalog> catalog_;
  std::vector<int64_t> ids_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Source> NewReplaySource(const Pipeline& pipeline, LetterFilter filter) {
  return std::make_unique<ReplaySource>(pipeline, std::move(filter));
}

}  // namespace headrace
