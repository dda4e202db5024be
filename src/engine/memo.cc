#include "engine/memo.h"

#include <algorithm>

#include "core/limits.h"

namespace headrace {

void Memo::BeginPass(size_t batch_records, size_t limit) {
  if (batch_records != batch_records_ && !outputs_.empty() &&
      largest_batch_ >= std::min(batch_records, batch_records_))
    Spoil();
  for (size_t step = 0; step < pipeline_.steps.size(); ++step) {
    if (!is_whole_ || !Covers(step)) pipeline_.steps[step]->ForgetGlobals();
  }
  if (!is_whole_) Clear();
  batch_records_ = batch_records;
  limit_ = limit;
}

void Memo::Clear() {
  outputs_.clear();
  bytes_ = largest_batch_ = 0;
  is_whole_ = true;
}

bool Memo::Covers(size_t step) const {
  // What comes out of a set-wide step is no batch of the source.
  return pipeline_.steps[step]->has_effects() &&
         std::ranges::none_of(std::span(pipeline_.steps).first(step + 1), &Step::is_set_wide);
}

Memo::Key Memo::KeyOf(const Journey& journey, size_t step) {
  const Batch& batch = journey.batch;
  const uint64_t first = !batch.reentries.empty() ? batch.reentries.front().letter
                         : batch.origins.empty()  ? 0
                                                  : batch.origins.front().record;
  return {step, batch.reentries.empty() ? batch.split : "", first};
}

bool Memo::Recall(Journey& journey, size_t step) {
  const std::scoped_lock lock(mutex_);
  const auto found = outputs_.find(KeyOf(journey, step));
  if (found == outputs_.end() || found->second.output.done != journey.InputOf(step).size())
    return false;
  journey.steps[step] = found->second.output;
  journey.times[step] = found->second.time;
  return true;
}

void Memo::Keep(const Journey& journey, size_t step) {
  const StepOutput& output = journey.steps[step];
  // Even a small batch holds a buffer, and so a descriptor.
  const size_t bytes = std::max(output.records.bytes(), kBatchBytes / 16);
  const std::scoped_lock lock(mutex_);
  is_whole_ = is_whole_ && bytes_ + bytes <= limit_;
  if (!is_whole_) return;
  bytes_ += bytes;
  largest_batch_ = std::max(largest_batch_, journey.batch.size());
  outputs_[KeyOf(journey, step)] = {output, journey.times[step]};
}

}  // namespace headrace
