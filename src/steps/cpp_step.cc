#include "core/text.h"
#include "steps/host_step.h"
#include "steps/steps.h"

namespace headrace {
namespace {

constexpr auto kOptions = WithDefault(kRowsStepOptions, "path", "", "The shared library.");

Result<std::unique_ptr<Step>> Make(const Options& options) {
  const Result<std::string> library = ReadFile(options.Path("path"));
  if (!library.ok()) return BadUsage("{}", library.error().message).At(options.PlaceOf("path"));
  HostProgram program = HostProgram::Installed("headrace-cpp");
  program.is_open = true;
  const Json settings{{"path", options.Path("path")}, {"version", Fingerprint(*library)}};
  return NewCodeStep({std::move(program), options, settings}, options);
}

}  // namespace

Component<Step> CppStepComponent() {
  return {"cpp", "Calls a function of a shared library on each record, or on rows.", kOptions, Make,
          ".so"};
}

}  // namespace headrace
