#pragma once

#include <string>
#include <vector>

#include "authoring/trial.h"
#include "cli/pipeline_flags.h"

namespace headrace {

/// `flags` laid over `targets`: a pipeline file, or code, whose ends are then `-` unless given.
Result<Recipe> RecipeFor(const std::vector<std::string>& targets, PipelineFlags flags);

/// `flags` apply to every subject, before its own settings.
authoring::Workshop WorkshopWith(PipelineFlags flags);

}  // namespace headrace
