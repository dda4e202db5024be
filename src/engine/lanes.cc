#include "engine/lanes.h"

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "core/limits.h"
#include "core/rows_module.h"
#include "engine/failure_guard.h"
#include "engine/feed.h"

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;

/// A further lane is worth the start of its hosts for this much input, or this long a run.
constexpr uint64_t kBytesPerLane = 4 * kBatchBytes;
constexpr std::chrono::milliseconds kTimePerLane(40);
/// How far the lanes may run ahead of the slowest batch.
constexpr size_t kBytesAheadPerLane = 4 * kBatchBytes;
/// A rehearsal is sure to be followed by another pass, and a guess at a schema seldom.
constexpr size_t kMemoOfRehearsal = 256 * kBatchBytes;
constexpr size_t kMemoOfGuess = 16 * kBatchBytes;

/// Each lane reads a batch, takes it through every step and encodes it. Whichever lane finishes
/// the batch that is next in the source's order delivers it, and any that were waiting behind it.
class Lanes {
 public:
  Lanes(const Passes& passes, const Pass& pass)
      : pipeline_(passes.pipeline),
        observer_(passes.observer),
        memo_(passes.memo),
        pass_(pass),
        shared_workers_(pipeline_.steps.size()),
        commits_once_(!pass.delivers() ||
                      (pass.is_provisional && pipeline_.settings.commit_every == 0) ||
                      pipeline_.has_set_wide_step() ||
                      std::ranges::any_of(pipeline_.sinks, &Sink::commits_once)),
        total_bytes_(pipeline_.source->total_bytes()),
        follows_commit_(passes.committer.has_committed()),
        feed_(
            pipeline_, shared_workers_, pass, [this] { return CheckCancelled(); },
            [this] { return Settle(); }),
        committer_(passes.committer) {}

  Result<PassResult> Run() {
    memo_.BeginPass(feed_.batch_records(), pass_.goal             ? kMemoOfRehearsal
                                           : pass_.is_provisional ? kMemoOfGuess
                                                                  : 0);
    HR_ASSIGN(Samples samples, committer_.StoredSamples());
    guard_ = std::make_unique<FailureGuard>(pipeline_, std::move(samples),
                                            std::bind_front(&Lanes::Probe, this));
    for (size_t i = 0; i < pipeline_.steps.size(); ++i) {
      if (!pipeline_.steps[i]->is_serial() || !IsOnTheWay(pipeline_, i, pass_.goal)) continue;
      HR_ASSIGN(auto worker, pipeline_.steps[i]->NewWorker());
      shared_workers_[i] = std::make_shared<SharedWorker>(std::move(worker));
    }
    {
      std::vector<std::jthread> others;
      for (size_t lane = 1; lane < pipeline_.settings.threads; ++lane)
        others.emplace_back([this, lane] { Fail(LaterLane(lane)); });
      Fail(Lane());
    }
    HR_TRY(failure_);
    if (pass_.delivers()) HR_TRY(Commit(/*is_last=*/true));
    if (stopped_early_) return Failed("interrupted; all that was read is committed");
    result_.read_everything = feed_.read_everything();
    return result_;
  }

 private:
  Status LaterLane(size_t lane) {
    if (std::min(total_bytes_.value_or(0), pass_.enough_bytes) < lane * kBytesPerLane) {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, lane * kTimePerLane,
                            [&] { return feed_ended_ || !failure_.ok(); }))
        return {};
    }
    return Lane();
  }

  Status Lane() {
    HR_ASSIGN(const Crew crew, Crew::Hire(pipeline_, shared_workers_, pass_.goal, &memo_));
    for (;;) {
      HR_ASSIGN(std::unique_ptr<Journey> journey, Next());
      if (!journey) return {};
      Status ran = crew.RunSteps(*journey, /*in_turn=*/true,
                                 [&](size_t stage) { return Pulse(*journey, stage); });
      // Which commits come before a drift must not depend on how far ahead a lane is.
      if (!ran.ok() && ran.error().kind != Error::Kind::kDrift) return ran;
      journey->drift = ran;
      for (size_t sink = 0; sink < pipeline_.sinks.size() && pass_.delivers() && ran.ok(); ++sink)
        HR_TRY(journey->Encode(sink));
      HR_TRY(HandIn(std::move(journey)));
    }
  }

  /// Empty batches count too, or an idle source could queue them without end.
  static size_t WeightOf(const Journey& journey) {
    return std::max(journey.batch.records.bytes(), kBatchBytes / 4);
  }

  bool IsInterrupted() const { return observer_.interrupted != nullptr && *observer_.interrupted; }

  Status CheckCancelled() {
    if (IsInterrupted() && commits_once_)
      return Failed("interrupted; nothing {}was written", follows_commit_ ? "more " : "");
    const std::scoped_lock lock(mutex_);
    return failure_;
  }

  Status Settle() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return batches_delivered_ == batches_read_ || !failure_.ok(); });
    return failure_;
  }

  /// Null at the end.
  Result<std::unique_ptr<Journey>> Next() {
    const std::scoped_lock reading(feed_mutex_);
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] {
        return bytes_in_flight_ < pipeline_.settings.threads * kBytesAheadPerLane || !failure_.ok();
      });
      if (feed_ended_) return nullptr;
    }
    stopped_early_ = IsInterrupted() && !feed_.is_midway();
    HR_TRY(CheckCancelled());
    std::unique_ptr<Journey> journey;
    if (!stopped_early_) {
      HR_ASSIGN(journey, feed_.Next());
    }

    const std::scoped_lock lock(mutex_);
    if (!journey) {
      feed_ended_ = true;
      changed_.notify_all();
      return nullptr;
    }
    committer_.MarkHeld(*journey);
    journey->sequence = batches_read_++;
    journey->weight = WeightOf(*journey);
    bytes_in_flight_ += journey->weight;
    return journey;
  }

  /// Lets a slow batch be cancelled and, once it is the oldest, be judged before it ends.
  Status Pulse(const Journey& journey, size_t stage) {
    HR_TRY(CheckCancelled());
    if (const std::scoped_lock lock(mutex_); journey.sequence != batches_delivered_) return {};
    return guard_->Observe(journey, stage, journey.steps[stage].done);
  }

  Status HandIn(std::unique_ptr<Journey> finished) {
    std::unique_lock lock(mutex_);
    const uint64_t sequence = finished->sequence;
    waiting_[sequence] = std::move(finished);
    // The count rises only after a delivery, so no two lanes deliver at once.
    while (failure_.ok() && !waiting_.empty() && waiting_.begin()->first == batches_delivered_) {
      std::unique_ptr<Journey> journey = std::move(waiting_.extract(waiting_.begin()).mapped());
      lock.unlock();
      HR_TRY(Deliver(*journey));
      const size_t weight = std::exchange(journey, nullptr)->weight;
      lock.lock();
      ++batches_delivered_;
      bytes_in_flight_ -= weight;
      changed_.notify_all();
    }
    return {};
  }

  Status Deliver(const Journey& journey) {
    HR_TRY(journey.drift);
    HR_TRY(guard_->Observe(journey));
    if (pass_.goal) {
      if (const auto& rows = journey.InputOf(*pass_.goal).rows) result_.rows = rows;
      return {};
    }
    if (observer_.on_batch) HR_TRY(observer_.on_batch(journey));
    if (pass_.is_trial) return {};
    HR_ASSIGN(const std::vector<DeadLetter> letters, committer_.Add(journey));
    result_.counts += journey.Count();
    result_.counts.dead += letters.size();
    if (observer_.on_dead_letter) std::ranges::for_each(letters, observer_.on_dead_letter);
    if (observer_.on_progress) observer_.on_progress(result_.counts, total_bytes_);

    const bool is_due = (journey.ends_commit && !guard_->is_undecided()) ||
                        (!pass_.is_provisional &&
                         Clock::now() - last_commit_ >= pipeline_.settings.commit_interval);
    // The input of slow, broken code must not slip past the guard in small commits.
    const bool may_commit =
        !commits_once_ && !journey.batch.is_midway && !(total_bytes_ && guard_->is_undecided());
    return is_due && may_commit ? Commit(/*is_last=*/false) : Status();
  }

  Status Commit(bool is_last) {
    last_commit_ = Clock::now();
    if (!is_last && !committer_.has_uncommitted()) return {};
    HR_ASSIGN(Samples samples, guard_->BeforeCommit());
    HR_TRY(committer_.Commit(std::move(samples), is_last));
    if (pass_.committed != nullptr) *pass_.committed = result_.counts;
    return {};
  }

  Result<size_t> Probe(size_t stage, const std::vector<StoredRecord>& samples, bool live) {
    SharedWorkers workers(shared_workers_.size());
    for (size_t i = 0; i < workers.size() && live; ++i) {
      // Samples must not become part of a result.
      if (!pipeline_.steps[i]->is_set_wide()) workers[i] = shared_workers_[i];
    }
    HR_ASSIGN(const Crew crew, Crew::Hire(pipeline_, workers, stage, nullptr));
    size_t failed = 0;
    for (const StoredRecord& sample : samples) {
      Batch batch{.origins = {{.record = 1}}};
      HR_ASSIGN(batch.records, Revive({&sample, 1}));
      Journey journey(std::move(batch), pipeline_);
      HR_TRY(crew.RunSteps(journey, /*in_turn=*/false, [](size_t) { return Status(); }));
      if (stage >= pipeline_.steps.size()) HR_TRY(journey.Encode(stage - pipeline_.steps.size()));
      failed += journey.FailuresOf(stage).empty() ? 0 : 1;
    }
    return failed;
  }

  void Fail(const Status& status) {
    const std::scoped_lock lock(mutex_);
    if (failure_.ok()) failure_ = status;
    changed_.notify_all();
  }

  Pipeline& pipeline_;
  const RunObserver& observer_;
  Memo& memo_;
  const Pass& pass_;
  SharedWorkers shared_workers_;
  bool commits_once_;
  std::optional<uint64_t> total_bytes_;
  bool follows_commit_;

  std::mutex feed_mutex_;  // Guards:
  Feed feed_;
  bool stopped_early_ = false;

  std::mutex mutex_;  // Guards:
  std::condition_variable changed_;
  std::map<uint64_t, std::unique_ptr<Journey>> waiting_;
  uint64_t batches_read_ = 0;
  uint64_t batches_delivered_ = 0;
  size_t bytes_in_flight_ = 0;
  bool feed_ended_ = false;
  Status failure_;

  // For whichever lane has the oldest batch:
  Committer& committer_;
  std::unique_ptr<FailureGuard> guard_;
  PassResult result_{pass_.committed == nullptr ? Counts() : *pass_.committed};
  Clock::time_point last_commit_ = Clock::now();
};

}  // namespace

Result<PassResult> RunLanes(const Passes& passes, const Pass& pass) {
  return Lanes(passes, pass).Run();
}

}  // namespace headrace
