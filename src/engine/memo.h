#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "engine/journey.h"

namespace headrace {

/// What steps with effects made of the batches of earlier passes, so that learning a schema does
/// not call their code twice on a record. Past its limit it does, in hosts that start afresh.
class Memo {
 public:
  explicit Memo(const Pipeline& pipeline) : pipeline_(pipeline) {}

  /// Before each pass, which may add to it until it holds `limit` bytes.
  void BeginPass(size_t batch_records, size_t limit);
  /// The next pass will have other batches than the earlier ones, or other values in them.
  void Spoil() { is_whole_ = false; }
  /// All that it holds has been committed.
  void Clear();

  bool Covers(size_t step) const;
  /// These two are thread-safe. Recall fills in the step's output if it can.
  bool Recall(Journey& journey, size_t step);
  void Keep(const Journey& journey, size_t step);

 private:
  /// The step, the split and the first record.
  using Key = std::tuple<size_t, std::string, uint64_t>;
  struct Kept {
    StepOutput output;
    std::chrono::steady_clock::duration time;
  };
  static Key KeyOf(const Journey& journey, size_t step);

  const Pipeline& pipeline_;
  size_t batch_records_ = 0;
  size_t limit_ = 0;

  std::mutex mutex_;  // Guards:
  std::map<Key, Kept> outputs_;
  size_t bytes_ = 0;
  size_t largest_batch_ = 0;
  /// It has every batch that the hosts have seen.
  bool is_whole_ = true;
};

}  // namespace headrace
