#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "engine/journey.h"

namespace headrace::authoring {

/// The records and the time of each stage of a run. Times are summed over the lanes.
class Profile {
 public:
  using Seconds = std::chrono::duration<double>;

  /// A pass that starts again, as for a wider schema, replaces the one before.
  void Add(const Journey& journey);

  Seconds TimeInSteps() const;
  /// A table, and then what each step says of itself, such as why it is off its fast path.
  std::string Report(const Pipeline& pipeline) const;

 private:
  struct Stage {
    uint64_t in = 0;
    uint64_t out = 0;
    uint64_t failed = 0;
    Seconds time{};
  };

  Stage source_;
  std::vector<Stage> stages_;
  size_t steps_ = 0;
};

}  // namespace headrace::authoring
