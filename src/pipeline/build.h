#pragma once

#include "core/registry.h"
#include "engine/pipeline.h"
#include "pipeline/recipe.h"

namespace headrace {

inline constexpr std::string_view kDefaultState = ".headrace";

/// The options at the top of a pipeline file.
OptionTable PipelineOptions();

/// Checks every setting and loads all code. Nothing is read or written yet.
Result<Pipeline> BuildPipeline(const Recipe& recipe, const Registry& registry);

}  // namespace headrace
