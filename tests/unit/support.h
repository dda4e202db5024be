#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string_view>

#include "core/status.h"

namespace headrace {

inline bool IsSoaking() {
  const char* setting = std::getenv("HEADRACE_SOAK");
  return setting != nullptr && std::string_view(setting) == "1";
}

/// The same choices from a seed on any standard library, which its distributions do not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Bits() { return engine_(); }
  size_t Below(size_t limit) { return engine_() % limit; }
  bool OneIn(size_t count) { return Below(count) == 0; }
  template <typename Choices>
  auto Pick(const Choices& choices) {
    return choices[Below(std::size(choices))];
  }

 private:
  std::mt19937_64 engine_;
};

/// Checks a property on `quick` seeds, or a hundred times as many in a soak, until it fails.
template <typename Property>
void ForEachSeed(uint64_t quick, const Property& property) {
  const uint64_t seeds = IsSoaking() ? 100 * quick : quick;
  for (uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed);
    property(random);
  }
}

inline testing::AssertionResult Succeeded(const Status& status) {
  if (status.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << status.error().ToString();
}

}  // namespace headrace
