#pragma once

#include <functional>
#include <memory>

#include "engine/crew.h"
#include "engine/lanes.h"

namespace headrace {

/// The batches of one pass: the source's, and then the result of each set-wide step.
/// One thread at a time calls it.
class Feed {
 public:
  /// `settle` waits until every batch so far has been delivered.
  Feed(Pipeline& pipeline, const SharedWorkers& shared, const Pass& pass, Pulse pulse,
       std::function<Status()> settle)
      : pipeline_(pipeline),
        shared_(shared),
        pass_(pass),
        pulse_(std::move(pulse)),
        settle_(std::move(settle)) {}

  /// Null at the end.
  Result<std::unique_ptr<Journey>> Next();

  bool read_everything() const { return source_ended_; }

  /// Whether the source could not resume from after the last batch.
  bool is_midway() const { return is_midway_; }
  size_t batch_records() const { return batch_records_; }

 private:
  static size_t BatchRecords(const Pipeline& pipeline);
  Result<std::unique_ptr<Journey>> NextFromSource();
  Result<std::unique_ptr<Journey>> NextResult();

  Pipeline& pipeline_;
  const SharedWorkers& shared_;
  const Pass& pass_;
  Pulse pulse_;
  std::function<Status()> settle_;

  uint64_t records_read_ = 0;
  uint64_t bytes_read_ = 0;
  bool source_ended_ = false;
  bool is_midway_ = false;
  bool is_commit_due_ = false;

  size_t batch_records_ = BatchRecords(pipeline_);
  size_t draining_ = 0;
  std::string result_split_;
  uint64_t result_rows_ = 0;
};

}  // namespace headrace
