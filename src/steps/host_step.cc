#include "steps/host_step.h"

#include <algorithm>

#include "core/rows_module.h"
#include "core/text.h"
#include "formats/input_stream.h"
#include "steps/host_worker.h"
#include "storage/locations.h"

namespace headrace {
namespace {

Result<std::vector<fs::path>> Matches(const fs::path& glob) {
  if (!IsRemote(glob.native())) return ExpandGlob(glob);
  HR_ASSIGN(const std::vector<FoundObject> objects, FindObjects(glob));
  std::vector<fs::path> urls;
  for (const FoundObject& object : objects) {
    if (object.within.empty()) urls.emplace_back(object.url);
  }
  return urls;
}

class RecordStep final : public CodeStep {
 public:
  using CodeStep::CodeStep;

  Shape input_shape() const override { return Shape::kMessages; }
  bool is_serial() const override { return code()->Says("serial"); }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    auto worker = std::make_unique<HostWorker>(code());
    HR_TRY(worker->Start());
    return worker;
  }
};

}  // namespace

Result<Json> ReadScripts(std::string_view extensions, const Options& options) {
  HR_ASSIGN(const fs::path wanted, LocationOf(options, "path"));
  std::vector<fs::path> paths{wanted};
  std::error_code ignored;
  if (!fs::exists(wanted, ignored) && IsGlob(options.Text("path"))) {
    HR_ASSIGN(paths, Matches(wanted));
    std::erase_if(paths, [&](const fs::path& path) {
      return std::ranges::count(Split(extensions, '|'), Lowercase(path.extension().native())) == 0;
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

Result<std::unique_ptr<Step>> NewRecordsOrRowsStep(CodeSetup setup, const Options& options) {
  HR_ASSIGN(std::shared_ptr<Code> code, Code::Load(std::move(setup)));
  if (!code->Says("takes_rows")) return std::make_unique<RecordStep>(std::move(code));
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  return module->NewCodeOnRows(std::move(code), options);
}

Result<std::unique_ptr<Step>> NewHostStep(const HostLanguage& language, const Options& options,
                                          Json settings) {
  if (!settings.contains("scripts")) {
    HR_ASSIGN(settings["scripts"], ReadScripts(language.extensions, options));
  }
  HR_ASSIGN(std::shared_ptr<Code> code,
            Code::Load({HostProgram::Installed(language.program), options, std::move(settings)}));
  return std::make_unique<RecordStep>(std::move(code));
}

}  // namespace headrace
