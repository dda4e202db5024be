#include "steps/javascript_code.h"

#include <cctype>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "core/file.h"
#include "core/text.h"
#include "formats/input_stream.h"
#include "steps/javascript_bundler.h"
#include "storage/locations.h"

namespace headrace {
namespace {

bool EndsStatement(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  return text.empty() || text.ends_with("*/") ||
         std::string_view("\n\r;})").find(text.back()) != std::string_view::npos;
}

/// Spares nearly every script the bundler. It can be misled by a comment, but misses no module.
bool MayBeModule(std::string_view source) {
  for (const std::string_view word : {"import", "export"}) {
    for (size_t at = source.find(word); at != std::string_view::npos;
         at = source.find(word, at + 1)) {
      const std::string_view after = source.substr(at + word.size());
      if (!after.empty() && std::isalnum(static_cast<unsigned char>(after.front())) == 0 &&
          EndsStatement(source.substr(0, at)))
        return true;
    }
  }
  return false;
}

}  // namespace

Result<JavaScriptCode> PrepareJavaScript(const fs::path& location, std::string_view source,
                                         std::chrono::milliseconds timeout) {
  const BundlerInput input{location, source, timeout};
  const std::string extension = Lowercase(location.extension().native());
  JavaScriptCode as_written{{{"path", DisplayPath(input.location)}, {"source", input.source}}};
  const bool is_module = extension == ".mjs" || extension == ".mts";
  if (is_module || (extension != ".cjs" && MayBeModule(input.source))) {
    Result<Bundle> bundle = BundleModule(input);
    if (!bundle.ok() && extension == ".js") {
      as_written.failure_as_module = bundle.error();
      return as_written;
    }
    HR_TRY(bundle);
    if (is_module || bundle->imports_or_exports) return JavaScriptCode{std::move(bundle->script)};
  }
  if (extension != ".ts") return as_written;
  HR_ASSIGN(Bundle compiled, CompileScript(input));
  return JavaScriptCode{std::move(compiled.script)};
}

Result<std::optional<JavaScriptCode>> ReadJavaScript(const Options& options) {
  HR_ASSIGN(const fs::path location, LocationOf(options, "path"));
  const std::string extension = Lowercase(location.extension().native());
  std::error_code ignored;
  if (!fs::exists(location, ignored) && IsGlob(options.Text("path"))) {
    if (extension != ".mjs" && !extension.ends_with("ts")) return std::nullopt;
    return BadUsage("a glob can load only plain scripts, not {} files", extension)
        .Hint("name one file, and import the others from it")
        .At(options.PlaceOf("path"));
  }
  const Result<std::string> source = ReadText(OpenLocation(location));
  if (!source.ok()) return BadUsage("{}", source.error().message).At(options.PlaceOf("path"));
  HR_ASSIGN(JavaScriptCode code,
            PrepareJavaScript(location, *source, options.Duration("load_timeout")));
  return code;
}

}  // namespace headrace
