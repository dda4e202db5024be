#pragma once

#include <chrono>
#include <optional>

#include "core/file.h"
#include "core/json.h"
#include "core/options.h"

namespace headrace {

struct JavaScriptCode {
  /// For the host's `scripts` setting.
  Json script;
  /// Set if the file looks like a module but cannot be bundled. That is the error to report,
  /// unless the file turns out to load as a script.
  std::optional<Error> failure_as_module{};
};

/// The file that `path` names, bundled if it is a module and compiled if it is TypeScript. Nothing
/// for a glob, whose matches are plain scripts.
Result<std::optional<JavaScriptCode>> ReadJavaScript(const Options& options);

/// The same for the `source` of the file at `location`. `timeout` is for the bundler.
Result<JavaScriptCode> PrepareJavaScript(const fs::path& location, std::string_view source,
                                         std::chrono::milliseconds timeout);

}  // namespace headrace
