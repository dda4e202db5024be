#include <optional>

#include "steps/host_step.h"
#include "steps/javascript_code.h"
#include "steps/steps.h"

namespace headrace {
namespace {

/// A glob loads plain scripts only.
constexpr HostLanguage kJavaScript{"headrace-javascript", ".js|.cjs"};
constexpr std::string_view kExtensions = ".js|.cjs|.mjs|.ts|.mts";

constexpr auto kOptions = JoinOptions(
    kHostOptions,
    std::to_array<Option>({
        {.name = "dialect",
         .type = OptionType::kChoice,
         .help =
             "`nashorn` follows Dataflow: `replaceAll` takes a Java regex, and only text may be "
             "returned. Needed only where the two would differ silently.",
         .choices = "standard|nashorn"},
        {.name = "big_numbers",
         .type = OptionType::kChoice,
         .help = "What the code sees for a number that a double cannot hold.",
         .default_value = "number",
         .choices = "number|bigint|string"},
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

Result<std::unique_ptr<Step>> Make(const Options& options) {
  Json settings{{"dialect", options.Text("dialect")},
                {"big_numbers", options.Text("big_numbers")},
                {"stateless", options.Boolean("stateless")},
                {"fast_path", options.Boolean("fast_path")}};
  HR_ASSIGN(const std::optional<JavaScriptCode> code, ReadJavaScript(options));
  if (!code) return NewHostStep(kJavaScript, options, std::move(settings));
  if (code->script.value("isModule", false) && options.Text("dialect") == "nashorn") {
    return BadUsage("`dialect: nashorn` is for scripts, and this code is a module")
        .At(options.PlaceOf("dialect"));
  }
  settings["scripts"] = Json::array({code->script});
  Result<std::unique_ptr<Step>> step = NewHostStep(kJavaScript, options, std::move(settings));
  if (!step.ok() && code->failure_as_module) return *code->failure_as_module;
  return step;
}

}  // namespace

Component<Step> JavaScriptStepComponent() {
  return {"javascript", "Calls a JavaScript or TypeScript function on each record.", kOptions, Make,
          kExtensions};
}

}  // namespace headrace
