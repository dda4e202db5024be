#include "engine/run.h"

#include <algorithm>

#include "core/limits.h"
#include "core/log.h"
#include "engine/lanes.h"

namespace headrace {
namespace {

/// Enough to meet nearly every field of real data, and little beside a run that is larger.
constexpr uint64_t kSampleBytes = 2 * kBatchBytes;

/// Rehearses the run as far as each step that infers a schema, in turn; see Learner. Returns
/// whether the schemas are final.
Result<bool> LearnSchemas(const Passes& passes, uint64_t enough_bytes) {
  const auto& [pipeline, committer, memo, observer] = passes;
  bool is_final = true;
  for (size_t step = 0; step < pipeline.steps.size(); ++step) {
    Learner* learner = pipeline.steps[step]->learner();
    if (learner == nullptr) continue;
    HR_TRY(committer.RestoreLearner(step));
    learner->SetMode(Learner::Mode::kLearn);
    HR_TRY(committer.OpenSource(/*quiet=*/true));
    HR_ASSIGN(const PassResult rehearsal,
              RunLanes(passes, {.goal = step, .enough_bytes = enough_bytes}));
    is_final = is_final && rehearsal.read_everything;
    learner->SetMode(is_final ? Learner::Mode::kFinal : Learner::Mode::kProvisional);
  }
  return is_final;
}

/// A guess at the schemas is safe only if the run can go back to its last commit.
Result<bool> MayGuess(Pipeline& pipeline, Committer& committer) {
  if (!pipeline.has_learner() || std::ranges::any_of(pipeline.sinks, &Sink::shows_writes))
    return false;
  // A set-wide step's result on a sample is no sample of its result.
  const auto set_wide = std::ranges::find_if(pipeline.steps, &Step::is_set_wide);
  if (std::ranges::any_of(set_wide, pipeline.steps.end(), &Step::learner)) return false;
  if (pipeline.settings.commit_every == 0) return true;
  // Code that keeps state would lose it, and a pipe has no positions to go back to.
  if (std::ranges::any_of(pipeline.steps, &Step::is_serial)) return false;
  HR_TRY(committer.OpenSource(/*quiet=*/true));
  return pipeline.source->total_bytes().has_value();
}

Status Deliver(const Passes& passes, bool is_final, bool quiet, Counts& committed) {
  HR_TRY(passes.committer.OpenSource(quiet));
  return RunLanes(passes, {.is_provisional = !is_final, .committed = &committed}).status();
}

/// Whether a wider schema changes what code with effects is given.
bool LearnsBeforeEffects(const Pipeline& pipeline) {
  const auto learner = std::ranges::find_if(pipeline.steps, &Step::learner);
  return std::ranges::any_of(learner, pipeline.steps.end(), &Step::has_effects);
}

/// Takes the source to its end, or to a Pause, and commits it.
Status RunRound(const Passes& passes, Counts& committed) {
  bool has_told = false;
  HR_ASSIGN(const bool may_guess, MayGuess(passes.pipeline, passes.committer));
  if (may_guess) {
    const uint64_t committed_before = committed.in;
    const Result<bool> is_final = LearnSchemas(passes, kSampleBytes);
    has_told = is_final.ok();
    Status outcome =
        is_final.ok() ? Deliver(passes, *is_final, /*quiet=*/false, committed) : is_final.status();
    // A column that a step cannot find may only be further on in the input.
    if (outcome.ok() || outcome.error().kind == Error::Kind::kFailed ||
        (is_final.ok() && *is_final))
      return outcome;
    if (outcome.error().kind == Error::Kind::kDrift)
      Log("note: later records need a wider schema, so reading the input again");
    HR_TRY(passes.committer.TakeBack());
    if (committed.in != committed_before || LearnsBeforeEffects(passes.pipeline))
      passes.memo.Spoil();
  }
  HR_TRY(LearnSchemas(passes, UINT64_MAX));
  return Deliver(passes, /*is_final=*/true, has_told, committed);
}

/// A last pass that touches no sink and no state.
Result<PassResult> Try(Pipeline& pipeline, const RunObserver& observer, uint64_t bytes_to_learn,
                       const Pass& pass) {
  Committer committer(pipeline);
  Memo memo(pipeline);
  // The steps may have been tried on the same records before.
  memo.Spoil();
  const Passes passes{pipeline, committer, memo, observer};
  HR_TRY(LearnSchemas(passes, bytes_to_learn));
  HR_TRY(committer.OpenSource(/*quiet=*/false));
  return RunLanes(passes, pass);
}

}  // namespace

Result<Counts> Run(Pipeline& pipeline, const RunObserver& observer) {
  Committer committer(pipeline);
  HR_TRY(committer.Open());
  Memo memo(pipeline);
  const Passes passes{pipeline, committer, memo, observer};
  Counts committed;
  HR_TRY(RunRound(passes, committed));
  while (pipeline.source->has_more()) {
    memo.Clear();
    HR_TRY(committer.TakeBack());
    HR_TRY(RunRound(passes, committed));
  }
  HR_TRY(committer.hooks_outcome());
  return committed;
}

Status RunTrial(Pipeline& pipeline, const RunObserver& observer, uint64_t enough_bytes) {
  return Try(pipeline, observer, enough_bytes, {.enough_bytes = enough_bytes, .is_trial = true})
      .status();
}

Result<std::shared_ptr<const Rows>> SampleRows(Pipeline& pipeline, const RunObserver& observer) {
  HR_ASSIGN(const PassResult result,
            Try(pipeline, observer, UINT64_MAX,
                {.goal = pipeline.SinkStage(0), .enough_bytes = kSampleBytes}));
  return result.rows;
}

}  // namespace headrace
