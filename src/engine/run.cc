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

Result<Counts> Deliver(Pipeline& pipeline, Committer& committer, const RunObserver& observer,
                       bool is_final, bool quiet) {
  HR_TRY(committer.OpenSource(quiet));
  HR_ASSIGN(const PassResult result,
            RunLanes(pipeline, committer, observer, {.may_commit_early = is_final}));
  return result.counts;
}

}  // namespace

Result<Counts> Run(Pipeline& pipeline, const RunObserver& observer) {
  Committer committer(pipeline);
  HR_TRY(committer.Open());
  // A set-wide step's result on a sample is no sample of its result.
  const auto set_wide = std::ranges::find_if(pipeline.steps, &Step::is_set_wide);
  // A guess at the schemas is safe only while everything can be taken back.
  const bool may_guess = pipeline.settings.commit_every == 0 &&
                         std::ranges::none_of(set_wide, pipeline.steps.end(), &Step::learner) &&
                         std::ranges::none_of(pipeline.sinks, &Sink::shows_writes);
  const bool has_learner = pipeline.has_learner();
  bool has_told = false;
  if (may_guess && has_learner) {
    const Result<bool> is_final = LearnSchemas(pipeline, committer, observer, kSampleBytes);
    has_told = is_final.ok();
    Result<Counts> counts = is_final.ok()
                                ? Deliver(pipeline, committer, observer, *is_final, /*quiet=*/false)
                                : is_final.status();
    // A column that a step cannot find may only be further on in the input.
    if (counts.ok() || counts.error().kind == Error::Kind::kFailed || (is_final.ok() && *is_final))
      return counts;
    if (counts.error().kind == Error::Kind::kDrift)
      Log("note: later records need a wider schema, so reading the input again");
    HR_TRY(committer.TakeBack());
  }
  HR_TRY(LearnSchemas(pipeline, committer, observer, UINT64_MAX));
  return Deliver(pipeline, committer, observer, /*is_final=*/true, has_told);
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
