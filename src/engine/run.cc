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
Result<bool> LearnSchemas(Pipeline& pipeline, Committer& committer, const RunObserver& observer,
                          uint64_t enough_bytes) {
  bool is_final = true;
  for (size_t step = 0; step < pipeline.steps.size(); ++step) {
    Learner* learner = pipeline.steps[step]->learner();
    if (learner == nullptr) continue;
    HR_TRY(committer.RestoreLearner(step));
    learner->SetMode(Learner::Mode::kLearn);
    HR_TRY(committer.OpenSource(/*quiet=*/true));
    HR_ASSIGN(const PassResult rehearsal, RunLanes(pipeline, committer, observer,
                                                   {.goal = step, .enough_bytes = enough_bytes}));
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

Result<Counts> Deliver(Pipeline& pipeline, Committer& committer, const RunObserver& observer,
                       bool is_final, bool quiet, Counts& committed) {
  HR_TRY(committer.OpenSource(quiet));
  HR_ASSIGN(const PassResult result,
            RunLanes(pipeline, committer, observer,
                     {.is_provisional = !is_final, .committed = &committed}));
  return result.counts;
}

}  // namespace

Result<Counts> Run(Pipeline& pipeline, const RunObserver& observer) {
  Committer committer(pipeline);
  HR_TRY(committer.Open());
  Counts committed;
  bool has_told = false;
  HR_ASSIGN(const bool may_guess, MayGuess(pipeline, committer));
  if (may_guess) {
    const Result<bool> is_final = LearnSchemas(pipeline, committer, observer, kSampleBytes);
    has_told = is_final.ok();
    Result<Counts> counts = is_final.ok() ? Deliver(pipeline, committer, observer, *is_final,
                                                    /*quiet=*/false, committed)
                                          : is_final.status();
    // A column that a step cannot find may only be further on in the input.
    if (counts.ok() || counts.error().kind == Error::Kind::kFailed || (is_final.ok() && *is_final))
      return counts;
    if (counts.error().kind == Error::Kind::kDrift)
      Log("note: later records need a wider schema, so reading the input again");
    HR_TRY(committer.TakeBack());
  }
  HR_TRY(LearnSchemas(pipeline, committer, observer, UINT64_MAX));
  return Deliver(pipeline, committer, observer, /*is_final=*/true, has_told, committed);
}

Status RunTrial(Pipeline& pipeline, const RunObserver& observer, uint64_t enough_bytes) {
  Committer committer(pipeline);
  HR_TRY(LearnSchemas(pipeline, committer, observer, enough_bytes));
  HR_TRY(committer.OpenSource(/*quiet=*/false));
  const Pass pass{.enough_bytes = enough_bytes, .is_trial = true};
  return RunLanes(pipeline, committer, observer, pass).status();
}

Result<std::shared_ptr<const Rows>> SampleRows(Pipeline& pipeline, const RunObserver& observer) {
  Committer committer(pipeline);
  HR_TRY(LearnSchemas(pipeline, committer, observer, UINT64_MAX));
  HR_TRY(committer.OpenSource(/*quiet=*/false));
  const Pass pass{.goal = pipeline.SinkStage(0), .enough_bytes = kSampleBytes};
  HR_ASSIGN(const PassResult result, RunLanes(pipeline, committer, observer, pass));
  return result.rows;
}

}  // namespace headrace
