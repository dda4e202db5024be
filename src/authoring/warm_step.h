#pragma once

#include "engine/pipeline.h"

namespace headrace::authoring {

/// Lets each step's hosts outlive a trial, since starting one takes far longer than a few records
/// do. Code that may keep state starts afresh each time, unless `keeps_state`.
void KeepHostsWarm(Pipeline& pipeline, bool keeps_state);

}  // namespace headrace::authoring
