#pragma once

#include <chrono>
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

/// One batch, and what each stage has made of it.
class Journey {
 public:
  struct SinkPart {
    /// The sink has had this split's records up to here from earlier runs.
    uint64_t has_records = 0;
    size_t first_row = 0;
    Encoded encoded{};
  };

  Journey(Batch source_batch, const Pipeline& pipeline);

  /// What the stage is given.
  const Records& InputOf(size_t stage) const { return At(pipeline_.InputNode(stage)); }
  std::span<const Failure> FailuresOf(size_t stage) const;
  /// The row of the batch from which a row of the stage's input descends.
  uint32_t SourceRow(size_t stage, uint32_t row) const {
    return Ancestor(stage, row, batch.first_step);
  }

  /// After the steps: encodes for one sink the rows that it lacks.
  Status Encode(size_t sink);

  std::vector<DeadLetter> DeadLetters() const;
  Counts Count() const;

  uint64_t sequence = 0;
  /// What it counts for against the limit on bytes in flight.
  size_t weight = 0;
  /// The source has reached a multiple of `commit_every`.
  bool ends_commit = false;
  /// The batch is the result of a set-wide step, not something that the source read.
  bool is_derived = false;
  /// It found the schema too narrow, and so ends the pass once all before it are delivered.
  Status drift;
  Batch batch;
  std::vector<StepOutput> steps;
  std::vector<SinkPart> sinks;
  /// What each stage has taken; for a sink, to encode.
  std::vector<std::chrono::steady_clock::duration> times;
  /// What it took to get the batch, from the source or from a set-wide step.
  std::chrono::steady_clock::duration read_time{};

 private:
  const Records& At(size_t node) const;
  uint32_t Ancestor(size_t stage, uint32_t row, size_t node) const;
  DeadLetter LetterFor(size_t stage, const Failure& failure) const;
  void CountBranches(size_t trunk, Counts& counts) const;

  const Pipeline& pipeline_;
};

}  // namespace headrace
