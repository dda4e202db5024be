#include "engine/run.h"

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "core/limits.h"
#include "engine/committer.h"
#include "engine/crew.h"
#include "engine/failure_guard.h"

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;

/// A further lane is worth the start of its hosts for this much input, or this long a run.
constexpr uint64_t kBytesPerLane = 4 * kBatchBytes;
constexpr std::chrono::milliseconds kTimePerLane(40);
/// How far the lanes may run ahead of the slowest batch.
constexpr size_t kBytesAheadPerLane = 4 * kBatchBytes;

/// Each lane reads a batch, takes it through every step and encodes it. Whichever lane finishes
/// the batch that is next in the source's order delivers it, and any that were waiting behind it.
class Lanes {
 public:
  Lanes(Pipeline& pipeline, const RunObserver& observer)
      : pipeline_(pipeline), observer_(observer), committer_(pipeline) {}

  Result<Counts> Run() {
    HR_TRY(committer_.Open());
    HR_ASSIGN(Samples samples, committer_.StoredSamples());
    guard_ = std::make_unique<FailureGuard>(pipeline_, std::move(samples),
                                            std::bind_front(&Lanes::Probe, this));
    for (const auto& step : pipeline_.steps) {
      shared_workers_.emplace_back();
      if (!step->is_serial()) continue;
      HR_ASSIGN(auto worker, step->NewWorker());
      shared_workers_.back() = std::make_unique<SharedWorker>(std::move(worker));
    }
    HR_ASSIGN(const Crew first_crew,
              Crew::Hire(pipeline_, shared_workers_, pipeline_.steps.size()));
    commits_once_ = std::ranges::any_of(pipeline_.sinks, &Sink::commits_once);
    total_bytes_ = pipeline_.source->total_bytes();
    last_commit_ = Clock::now();
    {
      std::vector<std::jthread> others;
      for (size_t lane = 1; lane < pipeline_.settings.threads; ++lane)
        others.emplace_back([this, lane] { Fail(LaterLane(lane)); });
      Fail(Lane(first_crew));
    }
    HR_TRY(failure_);
    HR_TRY(Commit(/*is_last=*/true));
    if (stopped_early_) return Failed("interrupted; all that was read is committed");
    return counts_;
  }

 private:
  Status LaterLane(size_t lane) {
    if (total_bytes_.value_or(0) < lane * kBytesPerLane) {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, lane * kTimePerLane,
                            [&] { return source_ended_ || !failure_.ok(); }))
        return {};
    }
    HR_ASSIGN(const Crew crew, Crew::Hire(pipeline_, shared_workers_, pipeline_.steps.size()));
    return Lane(crew);
  }

  Status Lane(const Crew& crew) {
    for (;;) {
      HR_ASSIGN(std::unique_ptr<Journey> journey, Next());
      if (!journey) return {};
      HR_TRY(crew.RunSteps(*journey, /*in_turn=*/true,
                           [&](size_t stage) { return Pulse(*journey, stage); }));
      for (size_t i = 0; i < pipeline_.sinks.size(); ++i)
        HR_TRY(journey->Encode(i, *pipeline_.sinks[i]));
      HR_TRY(HandIn(std::move(journey)));
    }
  }

  /// Empty batches count too, or an idle source could queue them without end.
  static size_t WeightOf(const Journey& journey) {
    return std::max(journey.batch.messages.bytes(), kBatchBytes / 4);
  }

  bool IsInterrupted() const { return observer_.interrupted != nullptr && *observer_.interrupted; }

  /// Null at the end of the source.
  Result<std::unique_ptr<Journey>> Next() {
    const std::scoped_lock reading(source_mutex_);
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] {
        return bytes_in_flight_ < pipeline_.settings.threads * kBytesAheadPerLane || !failure_.ok();
      });
      HR_TRY(failure_);
      if (source_ended_) return nullptr;
    }
    stopped_early_ = IsInterrupted();
    if (stopped_early_ && commits_once_) return Failed("interrupted; nothing was written");

    const uint64_t every = pipeline_.settings.commit_every;
    const size_t wanted = every == 0
                              ? kBatchRecords
                              : std::min<uint64_t>(kBatchRecords, every - (records_read_ % every));
    HR_ASSIGN(std::optional<Batch> batch, stopped_early_
                                              ? Result<std::optional<Batch>>(std::nullopt)
                                              : pipeline_.source->Read(wanted));
    const std::scoped_lock lock(mutex_);
    if (!batch) {
      source_ended_ = true;
      changed_.notify_all();
      return nullptr;
    }
    auto journey = std::make_unique<Journey>(std::move(*batch), pipeline_);
    committer_.MarkHeld(*journey);
    journey->sequence = batches_read_++;
    records_read_ += journey->batch.records();
    journey->ends_commit = every != 0 && journey->batch.records() > 0 && records_read_ % every == 0;
    bytes_in_flight_ += WeightOf(*journey);
    return journey;
  }

  /// Lets a slow batch be cancelled and, once it is the oldest, be judged before it ends.
  Status Pulse(const Journey& journey, size_t stage) {
    if (IsInterrupted() && commits_once_) return Failed("interrupted; nothing was written");
    {
      const std::scoped_lock lock(mutex_);
      HR_TRY(failure_);
      if (journey.sequence != batches_delivered_) return {};
    }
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
      const size_t weight = WeightOf(*journey);
      journey.reset();
      lock.lock();
      ++batches_delivered_;
      bytes_in_flight_ -= weight;
      changed_.notify_all();
    }
    return {};
  }

  Status Deliver(const Journey& journey) {
    HR_TRY(guard_->Observe(journey));
    HR_ASSIGN(const std::vector<DeadLetter> letters, committer_.Add(journey));
    counts_ += journey.Count();
    counts_.dead += letters.size();
    if (observer_.on_dead_letter) std::ranges::for_each(letters, observer_.on_dead_letter);
    if (observer_.on_progress) observer_.on_progress(counts_, total_bytes_);

    const bool is_due = (journey.ends_commit && !guard_->is_undecided()) ||
                        Clock::now() - last_commit_ >= pipeline_.settings.commit_interval;
    // The input of slow, broken code must not slip past the guard in small commits.
    const bool may_commit = !commits_once_ && !(total_bytes_ && guard_->is_undecided());
    return is_due && may_commit ? Commit(/*is_last=*/false) : Status();
  }

  Status Commit(bool is_last) {
    last_commit_ = Clock::now();
    if (!is_last && !committer_.has_uncommitted()) return {};
    HR_ASSIGN(Samples samples, guard_->BeforeCommit());
    return committer_.Commit(std::move(samples), is_last);
  }

  Result<size_t> Probe(size_t stage, const std::vector<std::string>& records, bool live) {
    Batch batch;
    for (const std::string& record : records) HR_TRY(batch.messages.Append(record));
    batch.origins.assign(records.size(), {.record = 1});
    Journey journey(std::move(batch), pipeline_);
    const size_t steps = pipeline_.steps.size();
    const SharedWorkers none;
    HR_ASSIGN(const Crew crew,
              Crew::Hire(pipeline_, live ? shared_workers_ : none, std::min(stage + 1, steps)));
    HR_TRY(crew.RunSteps(journey, /*in_turn=*/false, [](size_t) { return Status(); }));
    if (stage >= steps) HR_TRY(journey.Encode(stage - steps, *pipeline_.sinks[stage - steps]));
    std::set<uint32_t> failed;
    for (const Failure& failure : journey.FailuresOf(stage))
      failed.insert(journey.SourceRow(stage, failure.row));
    return failed.size();
  }

  void Fail(const Status& status) {
    const std::scoped_lock lock(mutex_);
    if (failure_.ok()) failure_ = status;
    changed_.notify_all();
  }

  Pipeline& pipeline_;
  const RunObserver& observer_;
  SharedWorkers shared_workers_;
  bool commits_once_ = false;
  std::optional<uint64_t> total_bytes_;

  std::mutex source_mutex_;  // Guards the source and:
  uint64_t batches_read_ = 0;
  uint64_t records_read_ = 0;
  bool stopped_early_ = false;

  std::mutex mutex_;  // Guards:
  std::condition_variable changed_;
  std::map<uint64_t, std::unique_ptr<Journey>> waiting_;
  uint64_t batches_delivered_ = 0;
  size_t bytes_in_flight_ = 0;
  bool source_ended_ = false;
  Status failure_;

  // For whichever lane has the oldest batch:
  Committer committer_;
  std::unique_ptr<FailureGuard> guard_;
  Counts counts_;
  Clock::time_point last_commit_;
};

}  // namespace

Result<Counts> Run(Pipeline& pipeline, const RunObserver& observer) {
  return Lanes(pipeline, observer).Run();
}

}  // namespace headrace
