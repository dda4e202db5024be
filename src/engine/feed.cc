#include "engine/feed.h"

#include "core/limits.h"
#include "core/text.h"

namespace headrace {

size_t Feed::BatchRecords(const Pipeline& pipeline) {
  constexpr size_t kBatchCells = size_t{1} << 21;
  size_t records = kBatchRecords;
  for (const auto& step : pipeline.steps)
    records = std::min(records, (kBatchCells / step->width()) + 1);
  return records;
}

Result<std::unique_ptr<Journey>> Feed::Next() {
  if (!source_ended_ && bytes_read_ < pass_.enough_bytes) {
    HR_ASSIGN(std::unique_ptr<Journey> journey, NextFromSource());
    if (journey) return journey;
  }
  // A replay enters after such steps, and an idle run must not deliver totals of nothing.
  if (pipeline_.settings.is_replay || (records_read_ == 0 && pipeline_.is_resumable()))
    return nullptr;
  return NextResult();
}

Result<std::unique_ptr<Journey>> Feed::NextFromSource() {
  const uint64_t every = pipeline_.settings.commit_every;
  const size_t wanted = every == 0
                            ? batch_records_
                            : std::min<uint64_t>(batch_records_, every - (records_read_ % every));
  const auto start = std::chrono::steady_clock::now();
  HR_ASSIGN(std::optional<Batch> batch, pipeline_.source->Read(wanted));
  source_ended_ = !batch;
  if (source_ended_) return nullptr;
  records_read_ += batch->size();
  bytes_read_ += batch->records.bytes();
  auto journey = std::make_unique<Journey>(std::move(*batch), pipeline_);
  journey->read_time = std::chrono::steady_clock::now() - start;
  is_midway_ = journey->batch.is_midway;
  if (every != 0 && journey->batch.size() > 0 && records_read_ % every == 0) is_commit_due_ = true;
  journey->ends_commit = !is_midway_ && std::exchange(is_commit_due_, false);
  return journey;
}

Result<std::unique_ptr<Journey>> Feed::NextResult() {
  for (; draining_ < pipeline_.steps.size(); ++draining_, result_split_.clear()) {
    const Step& step = *pipeline_.steps[draining_];
    if (!step.is_set_wide() || !shared_[draining_]) continue;
    const bool is_resumable = pipeline_.is_resumable();
    if (result_split_.empty()) {
      HR_TRY(settle_());
      // A filter's result replaces the last one, dead letters and all.
      result_split_ = is_resumable ? UniqueId() : fmt::format("result {}", draining_);
      result_rows_ = 0;
    }
    std::optional<Records> part;
    const auto start = std::chrono::steady_clock::now();
    HR_TRY(shared_[draining_]->Use(std::nullopt, pulse_, [&](StepWorker& worker) -> Status {
      HR_ASSIGN(part, worker.Drain(pulse_));
      return {};
    }));
    if (!part) continue;

    Batch batch{.split = result_split_,
                .split_name = "the result of " + step.name(),
                .records = std::move(*part),
                .first_step = draining_ + 1};
    batch.origins.resize(batch.records.size());
    for (Origin& origin : batch.origins) origin.record = ++result_rows_;
    if (!is_resumable) batch.end = Position{Position::kAllRecords};
    auto journey = std::make_unique<Journey>(std::move(batch), pipeline_);
    journey->is_derived = true;
    journey->read_time = std::chrono::steady_clock::now() - start;
    return journey;
  }
  return nullptr;
}

}  // namespace headrace
