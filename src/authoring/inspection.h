#pragma once

#include <string>

#include "core/registry.h"
#include "pipeline/recipe.h"

namespace headrace::authoring {

struct Inspection {
  /// For people: each step, what it says of itself, and the columns after it.
  std::string report;
  /// The first mistake that only records or a connection could show.
  Status verdict{};
};

/// Loads all the code, and follows the schema through the steps on the first records of local
/// files. With `connects` it reads any source, runs steps that call a URL, and looks at the sinks.
/// It writes nothing.
Result<Inspection> Inspect(const Recipe& recipe, const Registry& registry, bool connects);

}  // namespace headrace::authoring
