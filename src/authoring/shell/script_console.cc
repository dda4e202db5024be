#include "authoring/shell/script_console.h"

#include "authoring/project_files.h"
#include "authoring/stub_sources.h"
#include "authoring/warm_step.h"
#include "formats/input_stream.h"
#include "pipeline/build.h"
#include "steps/javascript_code.h"
#include "storage/store.h"

namespace headrace::authoring {
namespace {

/// The step has been bundled within its own `load_timeout` already.
constexpr std::chrono::minutes kBundlerTimeout(10);

/// Has the console's step repeat a setting of the user's, which has been expanded already.
void Repeat(const Setting& setting, std::vector<std::string> path, Recipe& recipe) {
  path.push_back(setting.key);
  for (const Setting& child : setting.children) Repeat(child, path, recipe);
  if (setting.form != Setting::Form::kText) return;
  std::string value = setting.text;
  for (size_t at = 0; (at = value.find("${", at)) != std::string::npos; at += 3)
    value.insert(at, "$");
  recipe.assignments.push_back({std::move(path), std::move(value), "shell", setting.base});
}

/// The console's step as a module that imports the user's, whose exports become globals.
Result<std::string> ConsoleBeside(const fs::path& module) {
  HR_ASSIGN(const std::string console, ReadText(InstalledFile("console.js")));
  return fmt::format(R"(import * as members from {};
{}
Object.assign(globalThis, members);
export default (request, context) => evaluateForShell(JSON.stringify(request), context);
)",
                     Dump(module.native()), console);
}

std::string Printed(const Json& answer) {
  std::string text;
  for (const Json& line : answer.at("lines")) text += line.get<std::string>() + "\n";
  if (answer.contains("error")) text += fmt::format("error: {}\n", answer.value("error", ""));
  return text;
}

}  // namespace

void ScriptConsole::Use(Setting step, std::string entry) {
  step_ = std::move(step);
  entry_ = std::move(entry);
  is_loaded_ = false;
}

Status ScriptConsole::Start(const fs::path& module) {
  // A module cannot be loaded twice, and each scratch folder makes a new recipe and so a new host.
  ScratchFolder scratch;
  fs::path console = InstalledFile("console.js");
  if (!module.empty()) {
    HR_ASSIGN(const std::string source, ConsoleBeside(module));
    HR_ASSIGN(console, scratch.Write("console.js", source));
  }
  HR_ASSIGN(Recipe recipe,
            workshop_.recipe_for(
                {.targets = {console}, .sets = {"threads=1", "steps.0.fast_path=false"}}));
  for (const char* option :
       {"properties", "dialect", "big_numbers", "timeout", "load_timeout", "memory_limit"}) {
    if (const Setting* setting = step_.Find(option)) Repeat(*setting, {"steps", "0"}, recipe);
  }
  // Variables last as long as the host does.
  if (pipeline_ && recipe.ToText() == recipe_) return {};
  recipe.source_shape = Shape::kMessages;
  HR_ASSIGN(pipeline_, BuildPipeline(recipe, workshop_.registry));
  KeepHostsWarm(*pipeline_, /*keeps_state=*/true);
  recipe_ = recipe.ToText();
  return {};
}

Result<Json> ScriptConsole::Ask(const std::string& code, const std::string& entry) {
  const StoredRecord request{Dump({{"code", code}, {"entry", entry}})};
  HR_ASSIGN(auto source, NewMemorySource({&request, 1}));
  // A host that is stopped takes the scripts with it.
  const bool was_loaded = std::exchange(is_loaded_, false);
  HR_ASSIGN(const Trial trial,
            Try(*pipeline_, {.source = std::move(source), .interrupted = &interrupted_}));
  if (const std::vector<Error> errors = trial.Errors(); !errors.empty()) return errors.front();
  is_loaded_ = was_loaded;
  return Guarded("the code has broken the shell's own",
                 [&]() -> Result<Json> { return Json::parse(trial.OutputsFor(0).at(0)); });
}

Result<std::string> ScriptConsole::LoadCode() {
  const Setting* path = step_.Find("path");
  if (path == nullptr || IsRemote(path->text)) {
    HR_TRY(Start({}));
    return path == nullptr ? "" : "note: only local code can be called by name\n";
  }
  HR_ASSIGN(const std::vector<fs::path> files, ExpandGlob(path->base / path->text));
  std::string scripts;
  fs::path module;
  for (const fs::path& file : files) {
    if (files.size() > 1 && file.extension() != ".js" && file.extension() != ".cjs") continue;
    HR_ASSIGN(const std::string source, ReadText(file));
    HR_ASSIGN(const JavaScriptCode code, PrepareJavaScript(file, source, kBundlerTimeout));
    if (code.script.value("isModule", false)) module = fs::absolute(file);
    scripts += code.script.value("source", "") + "\n;";
  }
  HR_TRY(Start(module));
  // A `const` or a strict script's function stays inside its `eval`, unless it is the value.
  const std::string code = module.empty() ? fmt::format("{}{}\n//# sourceURL={}", scripts, entry_,
                                                        DisplayPath(path->base / path->text))
                                          : fmt::format("globalThis[{}]", Dump(entry_));
  HR_ASSIGN(const Json answer, Ask(code, entry_));
  return Printed(answer);
}

Result<std::string> ScriptConsole::Evaluate(std::string code) {
  std::string text;
  if (!is_loaded_) {
    HR_ASSIGN(text, LoadCode());
    is_loaded_ = true;
  }
  // These would last only as long as their own line.
  for (const std::string_view keyword : {"let ", "const "}) {
    if (code.starts_with(keyword)) code.replace(0, keyword.size(), "var ");
  }
  HR_ASSIGN(const Json answer, Ask(code, ""));
  return text + Printed(answer);
}

}  // namespace headrace::authoring
