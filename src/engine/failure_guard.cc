#include "engine/failure_guard.h"

#include <algorithm>

namespace headrace {
namespace {

constexpr uint64_t kWindow = 100;
constexpr uint64_t kFailuresInWindow = 90;
constexpr size_t kSamples = 8;
constexpr std::string_view kHint =
    "nothing since the last commit was kept. Fix the cause or, to send such records to the dead "
    "letters, add --set on_mass_failure=dead_letter";
constexpr size_t kMaxSampleBytes = size_t{1} << 20;

}  // namespace

FailureGuard::FailureGuard(const Pipeline& pipeline, Samples stored, Probe probe)
    : pipeline_(pipeline), probe_(std::move(probe)) {
  if (!pipeline.settings.stop_on_mass_failure || pipeline.settings.is_replay) return;
  watches_.resize(pipeline.steps.size() + pipeline.sinks.size());
  for (size_t stage = 0; stage < watches_.size(); ++stage)
    watches_[stage].stored = std::move(stored[stage]);
}

Status FailureGuard::ObserveFiles(const Batch& batch) {
  has_parsed_ = has_parsed_ || batch.records.size() > 0;
  if (watches_.empty() || has_parsed_ || batch.unreadable.empty() || ++refused_files_ < kWindow)
    return {};
  return Failed("{} failed on {} files in a row, and none passed before them. The last error:\n{}",
                pipeline_.parser->name(), kWindow, batch.unreadable.front().error.ToString())
      .Hint("{}", kHint);
}

Status FailureGuard::Observe(const Journey& journey) {
  if (pipeline_.parser) HR_TRY(ObserveFiles(journey.batch));
  for (size_t stage = 0; stage < watches_.size(); ++stage)
    HR_TRY(Observe(journey, stage, journey.InputOf(stage).size()));
  return {};
}

Status FailureGuard::Observe(const Journey& journey, size_t stage, size_t done) {
  if (watches_.empty()) return {};
  Watch& watch = watches_[stage];
  if (std::exchange(watch.sequence, journey.sequence) != journey.sequence) watch.row = 0;
  const std::span<const Failure> failures = journey.FailuresOf(stage);
  auto failure = std::ranges::lower_bound(failures, watch.row, {}, &Failure::row);

  if (failure == failures.end() && watch.recent_failures.empty() &&
      watch.passed.size() == kSamples) {
    watch.seen += done - std::min(done, std::exchange(watch.row, std::max(done, watch.row)));
  }
  for (; watch.row < done; ++watch.row) {
    ++watch.seen;
    if (failure != failures.end() && failure->row == watch.row) {
      watch.recent_failures.push_back(watch.seen);
      if (watch.recent_failures.size() >= kFailuresInWindow) watch.last_error = failure->error;
      ++failure;
    } else if (watch.passed.size() < kSamples) {
      if (!watch.first_pass) watch.first_pass = watch.seen;
      if (!journey.is_derived) {
        StoredRecord original = journey.batch.records.Store(journey.SourceRow(stage, watch.row));
        if (original.text.size() <= kMaxSampleBytes)
          watch.passed.emplace_back(watch.seen, std::move(original));
      }
    }
    if (watch.recent_failures.empty()) continue;
    if (watch.recent_failures.front() + kWindow <= watch.seen) watch.recent_failures.pop_front();
    const bool is_failing =
        watch.seen >= kWindow && watch.recent_failures.size() >= kFailuresInWindow;
    // One verdict holds until the failures have clearly ended, or the next commit.
    if (is_failing && !std::exchange(watch.is_failing, true)) HR_TRY(Judge(stage, /*live=*/false));
    if (watch.recent_failures.size() < kWindow / 2) watch.is_failing = false;
  }
  return {};
}

bool FailureGuard::is_undecided() const {
  return std::ranges::any_of(watches_, [](const Watch& watch) {
    const uint64_t failures = watch.recent_failures.size();
    return watch.seen < kWindow && failures > 0 &&
           failures * kWindow >= watch.seen * kFailuresInWindow;
  });
}

Result<Samples> FailureGuard::BeforeCommit() {
  Samples samples;
  for (size_t stage = 0; stage < watches_.size(); ++stage) {
    Watch& watch = watches_[stage];
    if (watch.is_failing && watch.recent_failures.size() >= kFailuresInWindow)
      HR_TRY(Judge(stage, /*live=*/true));
    if (std::exchange(watch.passed_saved, watch.passed.size()) == watch.passed.size()) continue;
    for (const auto& [number, original] : watch.passed) samples[stage].push_back(original);
  }
  return samples;
}

Status FailureGuard::Judge(size_t stage, bool live) {
  const Watch& watch = watches_[stage];
  const uint64_t first_failure = watch.recent_failures.front();
  std::vector<StoredRecord> earlier =
      live && !watch.passed.empty() ? std::vector<StoredRecord>() : watch.stored;
  if (earlier.empty()) {
    for (const auto& [number, original] : watch.passed) {
      if (live || number < first_failure) earlier.push_back(original);
    }
  }
  std::string_view evidence = "none passed before them";
  if (!earlier.empty()) {
    HR_ASSIGN(const size_t failed, probe_(stage, earlier, live));
    if (2 * failed <= earlier.size()) return {};
    evidence = "records that passed before now fail too";
  } else if (watch.first_pass.value_or(UINT64_MAX) < first_failure) {
    return {};
  }

  const size_t steps = pipeline_.steps.size();
  Error error = Failed("{} failed on {} of {} records in a row, and {}. The last error:\n{}",
                       stage < steps ? pipeline_.steps[stage]->name() : "the sink",
                       watch.recent_failures.size(), kWindow, evidence,
                       watch.last_error.value_or(Error()).ToString());
  return std::move(error).Hint("{}", kHint);
}

}  // namespace headrace
