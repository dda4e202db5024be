#pragma once

// Runs esbuild, which reads the user's code and executes none of it.

#include <chrono>
#include <string_view>

#include "core/file.h"
#include "core/json.h"

namespace headrace {

struct BundlerInput {
  /// An absolute path, or the URL of an object, which then has nothing beside it to import.
  fs::path location;
  std::string_view source;
  std::chrono::milliseconds timeout;
};

struct Bundle {
  /// For the host's `scripts` setting. Its `source` changes whenever any file in it does.
  Json script;
  bool imports_or_exports = false;
};

/// One ES module of the file and all that it imports, except the host's built-in modules.
Result<Bundle> BundleModule(const BundlerInput& input);

/// A TypeScript script without its types.
Result<Bundle> CompileScript(const BundlerInput& input);

}  // namespace headrace
