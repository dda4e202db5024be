#pragma once

#include <string>
#include <vector>

#include "core/file.h"

namespace headrace::authoring {

struct ScaffoldChoice {
  /// Empty for the first that the stage can have.
  std::string language{};
  std::string stage = "transform";
  /// For a transform. Empty for `enrich`.
  std::string pattern{};
};

struct Scaffold {
  std::vector<std::string> files;
  /// A command that has to come before the first test, if any.
  std::string build;
};

/// Writes a working project into `folder`. It never replaces a file.
Result<Scaffold> WriteScaffold(const fs::path& folder, const ScaffoldChoice& choice);

}  // namespace headrace::authoring
