#include "steps/host_step.h"

#include <algorithm>
#include <mutex>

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

Result<Json> ReadScripts(const HostLanguage& language, const Options& options) {
  HR_ASSIGN(const fs::path wanted, LocationOf(options, "path"));
  std::vector<fs::path> paths{wanted};
  std::error_code ignored;
  if (!fs::exists(wanted, ignored) && IsGlob(options.Text("path"))) {
    HR_ASSIGN(paths, Matches(wanted));
    std::erase_if(paths, [&](const fs::path& path) {
      return std::ranges::count(Split(language.extensions, '|'),
                                Lowercase(path.extension().native())) == 0;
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

class HostStep final : public Step {
 public:
  explicit HostStep(std::shared_ptr<HostSetup> setup) : setup_(std::move(setup)) {}

  Status Load(const std::string& file) {
    auto worker = std::make_unique<HostWorker>(setup_);
    setup_->name = file;
    HR_ASSIGN(const Json loaded, worker->Load(/*show_logs=*/true));
    first_worker_ = std::move(worker);
    setup_->name = file + ":" + loaded.value("name", "");
    setup_->serial = loaded.value("serial", true);
    description_ = loaded.value("description", std::vector<std::string>());

    std::string sources;
    for (const Json& script : setup_->settings["scripts"]) sources += Dump(script["source"]);
    version_ = Fingerprint(sources).substr(0, 12);
    setup_->settings.update(loaded.value("shared", Json::object()));
    return {};
  }

  const std::string& name() const override { return setup_->name; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return Shape::kMessages; }
  bool is_serial() const override { return setup_->serial; }
  std::vector<std::string> Describe() const override { return description_; }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    if (const std::scoped_lock lock(mutex_); first_worker_) return std::move(first_worker_);
    auto worker = std::make_unique<HostWorker>(setup_);
    HR_TRY(worker->Load(/*show_logs=*/false));
    return worker;
  }

 private:
  std::shared_ptr<HostSetup> setup_;
  std::string version_;
  std::vector<std::string> description_;
  std::mutex mutex_;
  std::unique_ptr<StepWorker> first_worker_;
};

}  // namespace

Result<std::unique_ptr<Step>> NewHostStep(const HostLanguage& language, const Options& options,
                                          Json settings) {
  if (!settings.contains("scripts")) {
    HR_ASSIGN(settings["scripts"], ReadScripts(language, options));
  }
  settings["function"] = options.Text("function");
  settings["properties"] = options.TextMap("properties");
  settings["memory_limit"] = options.Number("memory_limit");
  auto step = std::make_unique<HostStep>(std::make_shared<HostSetup>(HostSetup{
      .program = std::string(language.program),
      .settings = std::move(settings),
      .timeout = options.Duration("timeout"),
      .load_timeout = options.Duration("load_timeout"),
      .memory_limit = options.Number("memory_limit"),
      .retries = options.Number("retries"),
  }));
  HR_TRY(step->Load(options.Path("path").filename()));
  return step;
}

}  // namespace headrace
