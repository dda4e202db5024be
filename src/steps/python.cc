// Python at every stage.

#include <unistd.h>

#include <cstdlib>

#include "core/text.h"
#include "formats/input_stream.h"
#include "steps/code_stages.h"
#include "steps/host_step.h"
#include "steps/steps.h"
#include "storage/locations.h"

namespace headrace {
namespace {

constexpr std::string_view kExtensions = ".py|.whl|.egg";

constexpr auto kPythonOptions = std::to_array<Option>({
    {.name = "requirements",
     .type = OptionType::kPath,
     .help = "A requirements file or a pyproject.toml, or `none`. By default the script's inline "
             "metadata, or else such a file beside it."},
    {.name = "python",
     .type = OptionType::kPath,
     .help = "The interpreter, 3.10 or later, such as that of a virtual environment. By default "
             "$HEADRACE_PYTHON, or else our own."},
    {.name = "env", .type = OptionType::kTextMap, .help = "Environment variables for the code."},
});

template <size_t kSize>
constexpr auto ForPython(const std::array<Option, kSize>& table) {
  return JoinOptions(WithDefault(WithDefault(table, "load_timeout", "60s"), "path", "",
                                 "The code: a file, a folder, a wheel or an egg."),
                     kPythonOptions);
}

constexpr auto kStepOptions = JoinOptions(
    ForPython(kRowsStepOptions),
    std::to_array<Option>(
        {{.name = "fast_path",
          .type = OptionType::kBoolean,
          .help = "Gives a function on dicts or rows only the fields that it can touch. "
                  "The output is the same either way.",
          .default_value = "true"}}));
constexpr auto kPythonIngestOptions = ForPython(kIngestOptions);
constexpr auto kPythonParserOptions = ForPython(kParserOptions);
constexpr auto kPythonHookOptions = ForPython(kHookOptions);

std::string OwnPython() { return InstalledFile("python/runtime/bin/python"); }

std::string ChoosePython(const Options& options) {
  if (options.Has("python")) {
    const bool is_command = options.Text("python").find('/') == std::string::npos;
    return is_command ? options.Text("python") : options.Path("python").native();
  }
  const char* chosen = std::getenv("HEADRACE_PYTHON");
  return chosen == nullptr || *chosen == '\0' ? OwnPython() : chosen;
}

HostProgram PythonProgram(const std::string& python, std::vector<std::string> environment) {
#ifdef HEADRACE_SANITIZER_RUNTIME
  environment.insert(environment.end(),
                     {"LD_PRELOAD=" HEADRACE_SANITIZER_RUNTIME, "ASAN_OPTIONS=detect_leaks=0"});
#endif
  return {{python, "-s", "-X", "utf8", InstalledFile("python/host.py")},
          std::move(environment),
          /*is_open=*/true};
}

std::vector<std::string> CleanEnvironment(const Options& options, bool is_rowwise) {
  std::map<std::string, std::string> variables = options.TextMap("env");
  // The order of a set is then the same in every host.
  variables.insert({{"TZ", "UTC"}, {"LC_ALL", "C.UTF-8"}, {"PYTHONHASHSEED", "0"}});
  // Otherwise Polars makes a JSON column into plain text.
  variables.emplace("POLARS_UNKNOWN_EXTENSION_TYPE_BEHAVIOR", "load_as_extension");
  for (const char* name : {"PATH", "HOME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR",
                           "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    if (const char* value = std::getenv(name)) variables.emplace(name, value);
  }
  // The lanes keep the cores busy.
  if (is_rowwise) variables.insert({{"POLARS_MAX_THREADS", "1"}, {"OMP_NUM_THREADS", "1"}});
  std::vector<std::string> environment;
  environment.reserve(variables.size());
  for (const auto& [name, value] : variables)
    environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

bool MayNeedPackages(const Json& settings) {
  const fs::path path = settings["path"].get<std::string>();
  std::error_code ignored;
  if (!settings.contains("scripts")) return true;
  if (const std::string given = settings["requirements"]; !given.empty()) return given != "none";
  return settings["scripts"][0].value("source", "").find("# /// script") != std::string::npos ||
         fs::exists(path.parent_path() / "requirements.txt", ignored) ||
         fs::exists(path.parent_path() / "pyproject.toml", ignored);
}

/// Installing takes the user's whole environment, for their index and proxy, and so a host of its
/// own, in which their code is not loaded.
Result<Json> InstallPackages(CodeSetup setup) {
  std::vector<std::string> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("PYTHON")) environment.emplace_back(*variable);
  }
  setup.settings.update(
      {{"stage", "install"}, {"is_trusted", true}, {"python", setup.program.arguments.front()}});
  setup.program = PythonProgram(OwnPython(), std::move(environment));
  setup.load_timeout = kNoTimeLimit;
  setup.memory_limit = AmpleMemory();
  HR_ASSIGN(const auto installer, Code::Load(std::move(setup)));
  return installer->loaded().at("packages");
}

Result<CodeSetup> SetUp(const Options& options, bool is_rowwise = false) {
  HR_ASSIGN(const fs::path path, LocationOf(options, "path"));
  const bool has_own_requirements =
      options.Has("requirements") && Lowercase(options.Text("requirements")) != "none";
  Json settings{{"path", path},
                {"stage", "transform"},
                {"requirements", has_own_requirements ? options.Path("requirements").native()
                                                      : Lowercase(options.Text("requirements"))}};
  std::error_code ignored;
  const std::string extension = Lowercase(path.extension().native());
  if (extension != ".whl" && extension != ".egg" && !fs::is_directory(path, ignored)) {
    // Every host then has the same text, even if the file is edited meanwhile.
    Result<std::string> source = ReadText(OpenLocation(path));
    if (!source.ok()) return BadUsage("{}", source.error().message).At(options.PlaceOf("path"));
    settings["scripts"] = {{{"path", DisplayPath(path)}, {"source", std::move(*source)}}};
  } else if (!fs::exists(path, ignored)) {
    return BadUsage("{} is not a file on this machine", DisplayPath(path))
        .At(options.PlaceOf("path"));
  }

  const std::string python = ChoosePython(options);
  CodeSetup setup(PythonProgram(python, CleanEnvironment(options, is_rowwise)), options,
                  std::move(settings));
  if (python != OwnPython() || !fs::exists(python, ignored)) {
    setup.start_hint =
        "Python code needs CPython 3.10 or later. The `python` option or $HEADRACE_PYTHON names "
        "one; with neither it is ours, which `./dev build` installs";
  }
  if (MayNeedPackages(setup.settings)) {
    HR_ASSIGN(setup.settings["packages"], InstallPackages(setup));
  }
  return setup;
}

Result<std::unique_ptr<Step>> MakeStep(const Options& options) {
  HR_ASSIGN(CodeSetup setup, SetUp(options, options.Boolean("rowwise")));
  setup.settings["fast_path"] = options.Boolean("fast_path");

  return NewCodeStep(std::move(setup), options);
}

Result<std::unique_ptr<Source>> MakeSource(const Options& options) {
  HR_ASSIGN(CodeSetup setup, SetUp(options));
  return NewCodeSource(std::move(setup), options);
}

Result<std::unique_ptr<Parser>> MakeParser(const Options& options) {
  HR_ASSIGN(CodeSetup setup, SetUp(options));
  return NewCodeParser(std::move(setup));
}

Result<std::unique_ptr<Hook>> MakeHook(const Options& options) {
  HR_ASSIGN(CodeSetup setup, SetUp(options));
  return NewCodeHook(std::move(setup), options);
}

}  // namespace

Component<Step> PythonStepComponent() {
  return {"python", "Calls a Python function or class on each record, or on rows.", kStepOptions,
          MakeStep, kExtensions};
}

Component<Source> PythonSourceComponent() {
  return {"python", "Takes records from a Python function or generator.", kPythonIngestOptions,
          MakeSource, kExtensions};
}

Component<Parser> PythonParserComponent() {
  return {"python", "Has a Python function make the records of each file.", kPythonParserOptions,
          MakeParser, kExtensions};
}

Component<Hook> PythonHookComponent() {
  return {"python", "Calls a Python function once a commit is visible.", kPythonHookOptions,
          MakeHook, kExtensions};
}

}  // namespace headrace
