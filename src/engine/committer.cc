#include "engine/committer.h"

#include <algorithm>

#include "core/checkpoint_json.h"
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
  is_resumable_ = pipeline_.is_resumable();
  resets_ = settings.reset;
  bool is_known = false;
  if (Catalog::Exists(settings.state)) {
    HR_ASSIGN(const auto catalog, Catalog::Open(settings.state));
    HR_ASSIGN(const auto pipelines, catalog->Pipelines());
    is_known = std::ranges::count(pipelines, pipeline_.key, &PipelineRecord::key) > 0;
  }
  if (settings.is_replay && pipeline_.reads_latest_file &&
      std::ranges::any_of(pipeline_.sinks, &Sink::commits_once)) {
    return BadUsage("the sink holds only the latest file, which these records may not be from")
        .Hint("run the pipeline again, and discard what is left");
  }
  if (is_resumable_ || is_known || !pipeline_.hooks.empty()) HR_TRY(OpenCatalog());
  // Filters can run side by side, and take the lock only to commit.
  if (is_resumable_ || settings.is_replay) {
    HR_ASSIGN(lock_, catalog_->OpenLock(record_));
    if (!lock_.TryLock()) return Failed("another run of this pipeline is in progress");
  }

  for (const auto& sink : pipeline_.sinks) {
    HR_TRY(sink->Open(pipeline_.name));
    if (pipeline_.whole_input_step.empty() || !sink->is_keyed() || sink->commits_once()) continue;
    return BadUsage(
               "{} sees only each run's new input, so it would replace the totals in {} with "
               "subtotals",
               pipeline_.whole_input_step, DisplayPath(sink->id()))
        .Hint(
            "give the sink `mode: overwrite` or, if that is what you mean, the step `per_commit: "
            "true`");
  }
  if (catalog_) {
    HR_ASSIGN(const File lock, LockForCommit());
    if (settings.reset) HR_TRY(catalog_->Reset(record_.id));
    HR_TRY(hook_calls_.MakeOwed(*catalog_, record_.id));
  }
  // Code that keeps state would lose it in a pause.
  if (is_resumable_ && std::ranges::none_of(pipeline_.sinks, &Sink::commits_once) &&
      std::ranges::none_of(pipeline_.steps, &Step::is_serial)) {
    pause_ = {settings.commit_interval,
              settings.commit_every == 0 ? UINT64_MAX : settings.commit_every};
  }
  HR_TRY(TakeBack());
  const auto differs = [&](const Progress& sink) { return sink.start != progress_.front().start; };
  if (pipeline_.has_set_wide_step() && !settings.is_replay &&
      std::ranges::any_of(progress_, differs)) {
    return BadUsage(
               "a step on all the rows cannot feed sinks that have had different parts of the "
               "input")
        .Hint("give each sink a pipeline of its own, or add --reset");
  }
  return {};
}

Status Committer::TakeBack() {
  if (catalog_) HR_TRY(catalog_->Unstage());
  progress_.assign(progress_.size(), {});
  covered_.clear();
  replayed_.clear();
  hook_calls_.TakeBack();
  has_uncommitted_ = resets_;
  for (size_t i = 0; i < progress_.size(); ++i) HR_TRY(BeginSink(i));
  return {};
}

std::string Committer::LearnerKey(size_t step) const {
  // Other steps can come and go without changing it.
  const std::string& name = pipeline_.steps[step]->name();
  const auto is_alike = [&](const auto& other) {
    return other->learner() && other->name() == name;
  };
  const auto earlier = std::span(pipeline_.steps).first(step);
  return fmt::format("{} {}", std::ranges::count_if(earlier, is_alike), name);
}

Status Committer::RestoreLearner(size_t step) {
  // A sink that has lost its checkpoint has lost its rows, and their types with them.
  const auto has_rows = [](const Progress& sink) { return !sink.held.empty() && !sink.is_rewound; };
  std::string snapshot;
  if (pipeline_.settings.is_replay || std::ranges::any_of(progress_, has_rows)) {
    HR_ASSIGN(snapshot, catalog_->SchemaOf(record_.id, LearnerKey(step)));
  }
  // Types are published only if no later step starts afresh from text.
  bool is_published = false;
  for (size_t sink = 0; sink < pipeline_.sinks.size() && !snapshot.empty(); ++sink) {
    size_t node = pipeline_.InputNode(pipeline_.SinkStage(sink));
    while (node > step + 1 && pipeline_.steps[node - 1]->input_shape() == Shape::kRows)
      node = pipeline_.InputNode(node - 1);
    is_published =
        is_published || (node == step + 1 && pipeline_.sinks[sink]->shape() == Shape::kRows);
  }
  return pipeline_.steps[step]->learner()->Restore(snapshot, is_published);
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
            sink.Begin({.reset = resets_, .keep_existing = settings.is_replay}));
  last_commit_ = std::max(last_commit_, found.last_commit);
  if (sink.resume() == Resume::kNever) return {};
  if (sink.resume() == Resume::kFromCatalog) {
    HR_ASSIGN(found.checkpoint, catalog_->CheckpointOf(record_.id, sink.id()));
  }
  if (found.last_commit > record_.last_commit && found.dead_letters > 0 && !resets_ &&
      settings.stop_on_missing_dead_letters) {
    return Failed("{} was written with {}, which the state folder {} does not have",
                  DisplayPath(sink.id()), Count(found.dead_letters, "dead letter"),
                  DisplayPath(settings.state))
        .Hint(
            "point --state at the folder that has them or, to go on without them, add --set "
            "on_missing_dead_letters=ignore");
  }
  if (found.is_rewound && settings.is_replay) {
    return BadUsage("{} has been restored, so its next run may deliver these records anyway",
                    DisplayPath(sink.id()))
        .Hint("run the pipeline, and then replay what is left");
  }
  progress_[index].is_rewound = found.is_rewound;
  progress_[index].start = progress_[index].committed = progress_[index].held =
      std::move(found.checkpoint);
  const bool needs_notes = sink.resume() == Resume::kFromSink && !sink.commits_once() &&
                           !pipeline_.source->is_repeatable();
  return needs_notes ? ReadNotes(index) : Status();
}

Status Committer::ReadNotes(size_t index) {
  Progress& sink = progress_[index];
  HR_ASSIGN(sink.notes, catalog_->CheckpointOf(record_.id, pipeline_.sinks[index]->id()));
  return Guarded("the state folder is damaged", [&] {
    for (const auto& [split, note] : sink.notes) {
      if (note.cursor.empty()) continue;
      const Move move = Json::parse(note.cursor);
      if (move.from == PositionIn(sink.held, split)) sink.start[split] = move.to;
    }
    return Status();
  });
}

Moves Committer::NoteMoves(Progress& sink, bool is_held) const {
  Moves changes;
  if (pipeline_.source->is_repeatable()) return changes;
  for (const auto& [split, move] : sink.moves) {
    if (is_held) sink.held[split] = move.to;
    const Position note{.cursor = is_held ? "" : Dump(Move{PositionIn(sink.held, split), move.to})};
    changes[split] = {std::exchange(sink.notes[split], note), note};
  }
  return changes;
}

Status Committer::OpenSource(bool quiet) {
  SourceStart start{.resumable = is_resumable_,
                    .may_reopen = pipeline_.has_learner(),
                    .quiet = quiet,
                    .pause = pause_,
                    .threads = pipeline_.settings.threads};
  start.is_keyed = std::ranges::all_of(pipeline_.sinks, [](const auto& sink) {
    return sink->is_keyed() || sink->commits_once() || sink->resume() == Resume::kNever;
  });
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
  return pipeline_.source->Open(start);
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
  std::vector<DeadLetter> letters = journey.DeadLetters();
  if (!letters.empty()) {
    HR_TRY(OpenCatalog());
    HR_TRY(catalog_->Stage(letters));
  }
  for (const Reentry& reentry : batch.reentries) replayed_.push_back(reentry.letter);
  if (batch.parsed_letter) replayed_.push_back(*batch.parsed_letter);
  if (!pipeline_.hooks.empty()) HR_TRY(hook_calls_.Add(journey, letters.size(), record_.id));
  has_uncommitted_ = has_uncommitted_ || batch.size() > 0 || batch.parsed_letter;
  if (!batch.end) return letters;

  uint64_t offered_to_all = 0;
  for (Progress& sink : progress_) {
    Position from = PositionIn(sink.committed, batch.split);
    offered_to_all =
        std::max({offered_to_all, from.records, PositionIn(sink.start, batch.split).records});
    // A cursor can come back to where it was, which undoes a move or a note.
    const bool has_left =
        sink.moves.contains(batch.split) || !PositionIn(sink.notes, batch.split).cursor.empty();
    if (batch.end->records < from.records || (*batch.end == from && !has_left)) continue;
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
    Moves for_catalog = sink.resume() == Resume::kFromSink && !sink.commits_once()
                            ? NoteMoves(progress_[i], /*is_held=*/!value.empty())
                            : moves_if(Resume::kFromCatalog);
    prepared.push_back({sink.id(), std::move(value), std::move(for_catalog)});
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
    std::map<std::string, std::string> schemas;
    for (size_t step = 0; step < pipeline_.steps.size(); ++step) {
      if (const Learner* learner = pipeline_.steps[step]->learner())
        schemas[LearnerKey(step)] = learner->Snapshot();
    }
    HR_ASSIGN(std::vector<OwedCall> calls, hook_calls_.Prepare(last_commit_ + 1));
    HR_TRY(catalog_->Decide({.pipeline = record_.id,
                             .id = ++last_commit_,
                             .recipe = pipeline_.recipe,
                             .covered = covered_,
                             .replayed = std::exchange(replayed_, {}),
                             .samples = is_resumable_ ? std::move(samples) : Samples(),
                             .schemas = std::move(schemas),
                             .calls = std::move(calls)},
                            prepare));
  } else {
    ++last_commit_;
    HR_TRY(prepare(0));
  }
  for (const PendingCommit& commit : prepared) HR_TRY(CarryOut(commit));

  for (Progress& sink : progress_) HR_TRY(Advance(sink.committed, std::exchange(sink.moves, {})));
  has_uncommitted_ = resets_ = false;
  has_committed_ = true;
  record_.last_commit = last_commit_;
  HR_TRY(pipeline_.source->Acknowledge(std::exchange(covered_, {})));
  hook_calls_.TakeBack();
  return pipeline_.hooks.empty() ? Status() : hook_calls_.MakeOwed(*catalog_, record_.id);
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
