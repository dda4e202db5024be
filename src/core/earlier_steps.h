#pragma once

#include <vector>

#include "core/step.h"

namespace headrace {

/// The steps that records have been through, the nearest first. They outlive the later ones' work.
using EarlierSteps = std::vector<const Step*>;

/// Implemented by a step whose behaviour depends on the steps before it.
class Follower {
 public:
  virtual ~Follower() = default;

  /// Called once, before the step has a worker.
  virtual Status Follow(const EarlierSteps& earlier) = 0;
};

}  // namespace headrace
