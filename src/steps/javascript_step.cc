#include "steps/host_step.h"
#include "steps/steps.h"

namespace headrace {
namespace {

constexpr HostLanguage kJavaScript{"headrace-javascript", ".js|.cjs"};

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
  return NewHostStep(kJavaScript, options,
                     {{"dialect", options.Text("dialect")},
                      {"big_numbers", options.Text("big_numbers")},
                      {"stateless", options.Boolean("stateless")},
                      {"fast_path", options.Boolean("fast_path")}});
}

}  // namespace

Component<Step> JavaScriptStepComponent() {
  return {"javascript", "Calls a JavaScript function with the text of each record.", kOptions, Make,
          kJavaScript.extensions};
}

}  // namespace headrace
