#pragma once

#include <memory>
#include <vector>

#include "catalog/catalog.h"
#include "engine/pipeline.h"

namespace headrace {

/// A source of the pipeline's own dead letters, each entering where it failed. It reads them
/// once the run holds the pipeline's lock, and keeps a reference to `pipeline`.
std::unique_ptr<Source> NewReplaySource(const Pipeline& pipeline, LetterFilter filter);

}  // namespace headrace
