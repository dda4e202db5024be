#include "engine/committer.h"

#include <algorithm>

#include "core/text.h"

namespace headrace {
namespace {

using Resume = Sink::Resume;

Position PositionIn(const Checkpoint& checkpoint, const std::string& split) {
  const auto found = checkpoint.find(split);
  return found == checkpoint.end() ? Position() : found->second;
}

}  // namespace

Status Committer::Open() {
  const RunSettings& settings = pipeline_.settings;
  HR_TRY(pipeline_.source->Check(pipeline_.LocalOutputs()));
  is_resumable_ = std::ranges::any_of(
      pipeline_.sinks, [](const auto& sink) { return sink->resume() != Resume::kNever; });
  bool is_known = false;
  if (Catalog::Exists(settings.state)) {
    HR_ASSIGN(const auto catalog, Catalog::Open(settings.state));
    HR_ASSIGN(const auto pipelines, catalog->Pipelines());
    is_known = std::ranges::count(pipelines, pipeline_.key, &PipelineRecord::key) > 0;
  }
  if (is_resumable_ || is_known) HR_TRY(OpenCatalog());
  // Filters can run side by side, and take the lock only to commit.
  if (is_resumable_ || settings.is_replay) {
    HR_ASSIGN(lock_, catalog_->OpenLock(record_));
    if (!lock_.TryLock()) return Failed("another run of this pipeline is in progress");
  }

  for (const auto& sink : pipeline_.sinks) HR_TRY(sink->Open(pipeline_.name));
  if (catalog_) {
    HR_ASSIGN(const File lock, LockForCommit());
    if (settings.reset) HR_TRY(catalog_->Reset(record_.id));
  }
  for (size_t i = 0; i < progress_.size(); ++i) HR_TRY(BeginSink(i));
  has_uncommitted_ = settings.reset;
  return pipeline_.source->Open(StartOfSource());
}

Status Committer::OpenCatalog() {
  if (catalog_) return {};
  HR_ASSIGN(catalog_, Catalog::Open(pipeline_.settings.state));
  HR_ASSIGN(record_, catalog_->Register(pipeline_.key));
  return {};
}

Result<File> Committer::LockForCommit() {
  File lock;
  if (!lock_.is_open()) {
    HR_ASSIGN(lock, catalog_->OpenLock(record_));
    HR_TRY(lock.Lock());
  }
  HR_ASSIGN(const auto pending, catalog_->Pending(record_.id));
  for (const PendingCommit& commit : pending) HR_TRY(CarryOut(commit));
  HR_ASSIGN(record_, catalog_->Register(pipeline_.key));
  last_commit_ = std::max(last_commit_, record_.last_commit);
  return lock;
}

Status Committer::BeginSink(size_t index) {
  const RunSettings& settings = pipeline_.settings;
  Sink& sink = *pipeline_.sinks[index];
  HR_ASSIGN(SinkProgress found,
            sink.Begin({.reset = settings.reset, .keep_existing = settings.is_replay}));
  last_commit_ = std::max(last_commit_, found.last_commit);
  if (sink.resume() == Resume::kNever) return {};
  if (sink.resume() == Resume::kFromCatalog) {
    HR_ASSIGN(found.checkpoint, catalog_->CheckpointOf(record_.id, sink.id()));
  }
  if (found.last_commit > record_.last_commit && found.dead_letters > 0 && !settings.reset &&
      settings.stop_on_missing_dead_letters) {
    return Failed("{} was written with {}, which the state folder {} does not have",
                  DisplayPath(sink.id()), Count(found.dead_letters, "dead letter"),
                  DisplayPath(settings.state))
        .Hint(
            "point --state at the folder that has them or, to go on without them, add --set "
            "on_missing_dead_letters=ignore");
  }
  progress_[index].start = progress_[index].committed = std::move(found.checkpoint);
  return {};
}

SourceStart Committer::StartOfSource() const {
  SourceStart start{.resumable = is_resumable_};
  for (const Progress& sink : progress_) {
    for (const auto& [split, position] : sink.start) {
      if (position.records >= PositionIn(start.furthest, split).records)
        start.furthest[split] = position;
    }
  }
  for (const auto& [split, furthest] : start.furthest) {
    Position least = furthest;
    for (const Progress& sink : progress_) {
      if (Position position = PositionIn(sink.start, split); position.records < least.records)
        least = std::move(position);
    }
    if (least != Position()) start.resume[split] = std::move(least);
  }
  return start;
}

void Committer::MarkHeld(Journey& journey) const {
  if (pipeline_.settings.is_replay) return;
  for (size_t i = 0; i < progress_.size(); ++i)
    journey.sinks[i].has_records = PositionIn(progress_[i].start, journey.batch.split).records;
}

Result<Samples> Committer::StoredSamples() {
  if (!is_resumable_) return Samples();
  return catalog_->SamplesOf(record_.id);
}

Result<std::vector<DeadLetter>> Committer::Add(const Journey& journey) {
  const Batch& batch = journey.batch;
  for (const Journey::SinkPart& sink : journey.sinks) HR_TRY(sink.encoded.write());
  std::vector<DeadLetter> letters = journey.DeadLetters(pipeline_);
  if (!letters.empty()) {
    HR_TRY(OpenCatalog());
    HR_TRY(catalog_->Stage(letters));
  }
  for (const Reentry& reentry : batch.reentries) replayed_.push_back(reentry.letter);
  has_uncommitted_ = has_uncommitted_ || batch.records() > 0;
  if (!batch.end) return letters;

  uint64_t offered_to_all = 0;
  for (Progress& sink : progress_) {
    Position from = PositionIn(sink.committed, batch.split);
    offered_to_all = std::max(offered_to_all, from.records);
    if (batch.end->records < from.records || *batch.end == from) continue;
    sink.moves[batch.split] = {std::move(from), *batch.end};
    has_uncommitted_ = true;
  }
  covered_[batch.split] = {{offered_to_all}, *batch.end};
  return letters;
}

Result<std::vector<PendingCommit>> Committer::PrepareSinks(uint64_t dead_letters, bool is_last) {
  std::vector<PendingCommit> prepared;
  for (size_t i = 0; i < progress_.size(); ++i) {
    Sink& sink = *pipeline_.sinks[i];
    const auto moves_if = [&](Resume resume) {
      return sink.resume() == resume ? progress_[i].moves : Moves();
    };
    HR_ASSIGN(std::string value,
              sink.Prepare({last_commit_, moves_if(Resume::kFromSink), dead_letters, is_last}));
    prepared.push_back({sink.id(), std::move(value), moves_if(Resume::kFromCatalog)});
  }
  return prepared;
}

Status Committer::Commit(Samples samples, bool is_last) {
  // A filter's output is written even when it is empty, but an idle run makes no commit.
  const bool has_filter = std::ranges::any_of(
      pipeline_.sinks, [](const auto& sink) { return sink->resume() == Resume::kNever; });
  if (!has_uncommitted_ && !(is_last && has_filter)) return {};

  File lock;
  std::vector<PendingCommit> prepared;
  const auto prepare = [&](uint64_t dead_letters) -> Result<std::vector<PendingCommit>> {
    HR_ASSIGN(prepared, PrepareSinks(dead_letters, is_last));
    return prepared;
  };
  if (catalog_) {
    HR_ASSIGN(lock, LockForCommit());
    HR_TRY(catalog_->Decide({.pipeline = record_.id,
                             .id = ++last_commit_,
                             .recipe = pipeline_.recipe,
                             .covered = covered_,
                             .replayed = std::exchange(replayed_, {}),
                             .samples = is_resumable_ ? std::move(samples) : Samples()},
                            prepare));
  } else {
    ++last_commit_;
    HR_TRY(prepare(0));
  }
  for (const PendingCommit& commit : prepared) HR_TRY(CarryOut(commit));

  for (Progress& sink : progress_) HR_TRY(Advance(sink.committed, std::exchange(sink.moves, {})));
  has_uncommitted_ = false;
  return pipeline_.source->Acknowledge(std::exchange(covered_, {}));
}

Status Committer::CarryOut(const PendingCommit& commit) {
  const auto sink = std::ranges::find(pipeline_.sinks, commit.sink, &Sink::id);
  if (sink == pipeline_.sinks.end()) {
    return Failed("a commit to {} was cut short, and the pipeline no longer has that sink",
                  DisplayPath(commit.sink))
        .Hint("run it once more with that sink, to finish the commit");
  }
  HR_TRY((*sink)->Commit(commit.prepared));
  return catalog_ ? catalog_->Complete(record_.id, commit) : Status();
}

}  // namespace headrace
