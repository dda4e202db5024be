#pragma once

#include "core/registry.h"
#include "engine/pipeline.h"
#include "pipeline/recipe.h"

namespace headrace {

inline constexpr std::string_view kDefaultState = ".headrace";

/// The types of source and sink that flags name by a prefix, as in `delta:DIR`.
inline constexpr std::string_view kTableTypes = "delta|hudi|iceberg";

inline constexpr Option kParseOption{
    .name = "parse",
    .type = OptionType::kNested,
    .help = "A parser, such as `{type: python, path: parse.py}`: code that reads each file."};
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

/// Other users of the machine can see a command's arguments, and a replay stores them.
Status RefuseSecretArguments(OptionTable table, const Setting& settings);

/// Checks every setting and loads all code. Nothing is read or written yet.
Result<Pipeline> BuildPipeline(const Recipe& recipe, const Registry& registry);

}  // namespace headrace
