// JavaScript as a step and as a parser.

#include <optional>

#include "core/text.h"
#include "formats/input_stream.h"
#include "steps/code_stages.h"
#include "steps/host_step.h"
#include "steps/javascript_code.h"
#include "steps/steps.h"
#include "storage/locations.h"

namespace headrace {
namespace {

constexpr std::string_view kExtensions = ".js|.cjs|.mjs|.ts|.mts";

constexpr Option kBigNumbers{.name = "big_numbers",
                             .type = OptionType::kChoice,
                             .help = "What the code sees for a number that a double cannot hold.",
                             .default_value = "number",
                             .choices = "number|bigint|string"};

constexpr auto kJavaScriptParserOptions = JoinOptions(kParserOptions, std::to_array({kBigNumbers}));

constexpr auto kOptions = JoinOptions(
    kHostOptions,
    std::to_array<Option>({
        {.name = "dialect",
         .type = OptionType::kChoice,
         .help =
             "`nashorn` follows Dataflow: `replaceAll` takes a Java regex, and only text may be "
             "returned. Needed only where the two would differ silently.",
         .choices = "standard|nashorn"},
        kBigNumbers,
        {.name = "stateless",
         .type = OptionType::kBoolean,
         .help = "Declares that no record affects another, so that code with a cache or a counter "
                 "can run in parallel.",
         .default_value = "false"},
        {.name = "fast_path",
         .type = OptionType::kBoolean,
         .help = "Hides from V8 the fields that the code cannot touch. The output is the same "
                 "either way.",
         .default_value = "true"},
    }));

Result<std::vector<fs::path>> Matches(const fs::path& glob) {
  if (!IsRemote(glob.native())) return ExpandGlob(glob);
  HR_ASSIGN(const std::vector<FoundObject> objects, FindObjects(glob));
  std::vector<fs::path> urls;
  for (const FoundObject& object : objects) {
    if (object.within.empty()) urls.emplace_back(object.url);
  }
  return urls;
}

/// A glob loads plain scripts only.
Result<Json> ReadScripts(const Options& options) {
  HR_ASSIGN(const fs::path wanted, LocationOf(options, "path"));
  std::vector<fs::path> paths{wanted};
  std::error_code ignored;
  if (!fs::exists(wanted, ignored) && IsGlob(options.Text("path"))) {
    HR_ASSIGN(paths, Matches(wanted));
    std::erase_if(paths, [](const fs::path& path) {
      const std::string extension = Lowercase(path.extension().native());
      return extension != ".js" && extension != ".cjs";
    });
    if (paths.empty())
      return BadUsage("no script matches {}", DisplayPath(wanted)).At(options.PlaceOf("path"));
  }
  Json scripts = Json::array();
  for (const fs::path& path : paths) {
    Result<std::string> source = ReadText(OpenLocation(path));
    if (!source.ok()) return BadUsage("{}", source.error().message).At(options.PlaceOf("path"));
    scripts.push_back({{"path", DisplayPath(path)}, {"source", std::move(*source)}});
  }
  return scripts;
}

/// `make` loads the code from a CodeSetup.
template <typename Make>
auto WithJavaScript(const Options& options, Json settings, const Make& make)
    -> decltype(make(std::declval<CodeSetup>())) {
  settings["big_numbers"] = options.Text("big_numbers");
  HR_ASSIGN(const std::optional<JavaScriptCode> code, ReadJavaScript(options));
  if (code && code->script.value("isModule", false) && settings["dialect"] == "nashorn") {
    return BadUsage("`dialect: nashorn` is for scripts, and this code is a module")
        .At(options.PlaceOf("dialect"));
  }
  HR_ASSIGN(settings["scripts"], code ? Json::array({code->script}) : ReadScripts(options));
  auto made = make({HostProgram::Installed("headrace-javascript"), options, std::move(settings)});
  if (!made.ok() && code && code->failure_as_module) return *code->failure_as_module;
  return made;
}

Result<std::unique_ptr<Step>> MakeStep(const Options& options) {
  return WithJavaScript(options,
                        {{"dialect", options.Text("dialect")},
                         {"stateless", options.Boolean("stateless")},
                         {"fast_path", options.Boolean("fast_path")}},
                        [&](CodeSetup setup) { return NewCodeStep(std::move(setup), options); });
}

Result<std::unique_ptr<Parser>> MakeParser(const Options& options) {
  return WithJavaScript(options,
                        {{"dialect", "standard"}, {"stateless", true}, {"fast_path", false}},
                        [](CodeSetup setup) { return NewCodeParser(std::move(setup)); });
}

}  // namespace

Component<Step> JavaScriptStepComponent() {
  return {"javascript", "Calls a JavaScript or TypeScript function on each record.", kOptions,
          MakeStep, kExtensions};
}

Component<Parser> JavaScriptParserComponent() {
  return {"javascript", "Has a JavaScript or TypeScript function make the records of each file.",
          kJavaScriptParserOptions, MakeParser, kExtensions};
}

}  // namespace headrace
