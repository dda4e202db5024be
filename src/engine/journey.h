#pragma once

#include <span>
#include <string>
#include <vector>

#include "catalog/dead_letter.h"
#include "engine/pipeline.h"

namespace headrace {

struct Counts {
  uint64_t in = 0;
  uint64_t out = 0;
  uint64_t dropped = 0;
  uint64_t dead = 0;
  uint64_t source_bytes = 0;

  Counts& operator+=(const Counts& more);
};

/// One batch, and what each stage has made of it. Stages are the steps and then the sinks.
struct Journey {
  struct SinkPart {
    /// The sink has had this split's records up to here from earlier runs.
    uint64_t has_records = 0;
    size_t first_row = 0;
    Encoded encoded{};
  };

  Journey(Batch source_batch, const Pipeline& pipeline);

  /// What the stage is given.
  const Messages& InputOf(size_t stage) const;
  std::span<const Failure> FailuresOf(size_t stage) const;
  /// The row of the batch from which a row of the stage's input descends.
  uint32_t SourceRow(size_t stage, uint32_t row) const;

  /// After the steps: encodes for one sink the rows that it lacks.
  Status Encode(size_t sink_index, Sink& sink);

  std::vector<DeadLetter> DeadLetters(const Pipeline& pipeline) const;
  Counts Count() const;

  uint64_t sequence = 0;
  /// The source has reached a multiple of `commit_every`.
  bool ends_commit = false;
  Batch batch;
  std::vector<StepOutput> steps;
  std::vector<SinkPart> sinks;

 private:
  DeadLetter LetterFor(size_t stage, const Failure& failure) const;
};

}  // namespace headrace
