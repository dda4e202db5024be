#pragma once

#include <cstdint>
#include <string>

#include "engine/pipeline.h"

namespace headrace::authoring {

inline constexpr uint64_t kDefaultMaxTimeouts = 2;

/// Makes a trial fail once more than `max_timeouts` records have run past one step's time limit,
/// since an endless loop would cost that time for every record. `advice` is added to the hint.
void LimitTimeouts(Pipeline& pipeline, uint64_t max_timeouts, const std::string& advice = "");

}  // namespace headrace::authoring
