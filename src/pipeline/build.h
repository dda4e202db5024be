#pragma once

#include "core/registry.h"
#include "engine/pipeline.h"
#include "pipeline/recipe.h"

namespace headrace {

inline constexpr std::string_view kDefaultState = ".headrace";

inline constexpr Option kColumnsOption{.name = "columns",
                                       .type = OptionType::kNested,
                                       .help =
                                           "The columns that the step must produce, as a schema. "
                                           "They are checked, cast and put in this order."};
inline constexpr Option kWhenOption{
    .name = "when",
    .type = OptionType::kText,
    .help = "A SQL condition. The sink gets only the records that meet it."};

/// The options at the top of a pipeline file.
OptionTable PipelineOptions();

/// Checks every setting and loads all code. Nothing is read or written yet.
Result<Pipeline> BuildPipeline(const Recipe& recipe, const Registry& registry);

}  // namespace headrace
