#include "hosts/javascript/scripts.h"

#include "core/text.h"
#include "hosts/javascript/bundles.h"
#include "hosts/javascript/isolate.h"
#include "hosts/javascript/module.h"

namespace headrace::javascript {
namespace {

Error ToError(const Json& finding) {
  return BadUsage("{}", finding.value("message", ""))
      .Hint("{}", finding.value("hint", ""))
      .At(finding);
}

std::string Cite(const Json& finding) {
  const Error error = ToError(finding);
  return fmt::format("{}: {}", error.place.ToString(), error.message);
}

struct FieldLists {
  std::vector<std::string> read;
  std::vector<std::string> written;
  std::vector<std::string> deleted;
};

void ListFields(const Json& parent, const std::string& prefix, FieldLists& lists) {
  for (const Json& field : parent["children"]) {
    const std::string path = prefix + field["name"].get<std::string>();
    if (field["whole"] || (field["read"] && field["children"].empty())) lists.read.push_back(path);
    if (field["written"]) lists.written.push_back(path);
    if (field["deleted"]) lists.deleted.push_back(path);
    ListFields(field, path + ".", lists);
  }
}

void MapFindings(Json& plan, const SourceMap& map) {
  for (const char* name : {"refusal", "whole", "state"}) {
    if (!plan.contains(name)) continue;
    Json& finding = plan[name];
    const Place place = map.Original(finding);
    // The first line stands for the code as a whole.
    if (place.line == 0 && finding["line"] != 1) {
      finding["message"] =
          "the analysis cannot follow a CommonJS package, `require`, or a namespace that is used "
          "as an object";
    }
    finding.update(Json(place));
  }
}

}  // namespace

Result<CompiledCode> Compile(const Json& scripts, const SourceMap& map) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = isolate->GetCurrentContext();
  CompiledCode code;
  for (const Json& script : scripts) {
    const v8::TryCatch caught(isolate);
    const v8::Local<v8::String> name = NewString(script["path"].get<std::string>());
    const v8::Local<v8::String> source = NewString(script["source"].get_ref<const std::string&>());
    v8::ScriptOrigin origin(name);
    if (script.value("isModule", false)
            ? CompileModule(source, name).ToLocal(&code.module)
            : v8::Script::Compile(context, source, &origin).ToLocal(&code.scripts.emplace_back()))
      continue;
    Error error = BadUsage("{}", ToUtf8(caught.Exception()->ToString(context).ToLocalChecked()));
    Locate(caught.Message(), map, error);
    if (error.message.find("import statement") != std::string::npos ||
        error.message.ends_with("'export'")) {
      error.hint = "a module is a .js, .mjs, .ts or .mts file that is named alone, not by a glob";
    }
    return error;
  }
  return code;
}

Result<Json> Analyse(const Json& settings, const SourceMap& map) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Context> context = v8::Context::New(isolate);
  const v8::Context::Scope entered(context);
  const v8::TryCatch caught(isolate);
  Json request{{"scripts", settings["scripts"]},
               {"entry", settings["function"]},
               {"dialect", settings["dialect"]}};
  for (Json& script : request["scripts"]) script.erase("map");
  v8::Local<v8::Value> result;
  if (!CallMethod(RunBundle(AnalysisBundle()), "analyse", {ToJavaScript(request)})
           .ToLocal(&result)) {
    return Failed("cannot analyse the script: {}", ToUtf8(caught.Message()->Get()));
  }
  Json plan = Json::parse(ToUtf8(v8::JSON::Stringify(context, result).ToLocalChecked()));
  MapFindings(plan, map);
  if (plan.contains("refusal")) return ToError(plan["refusal"]);
  return plan;
}

std::vector<std::string> DescribePlan(const Json& plan, const Json& settings) {
  std::vector<std::string> lines;
  if (!settings["fast_path"]) {
    lines.emplace_back("gets the whole record: fast_path is false");
  } else if (plan.contains("whole")) {
    lines.push_back("needs the whole record: " + Cite(plan["whole"]));
  } else {
    FieldLists lists;
    ListFields(plan["root"], "", lists);
    lines.emplace_back(plan["root"]["children"].empty() ? "fast path: touches no field"
                                                        : "fast path: touches only these fields");
    for (const auto& [verb, paths] :
         {std::pair("reads", lists.read), {"writes", lists.written}, {"deletes", lists.deleted}}) {
      if (!paths.empty()) lines.push_back(fmt::format("{}: {}", verb, Join(paths, ", ")));
    }
  }
  if (!plan.contains("state")) {
    lines.emplace_back("runs in parallel: keeps nothing between records");
  } else if (settings["stateless"]) {
    lines.emplace_back("runs in parallel: declared stateless");
  } else {
    lines.push_back("runs on one host, unless declared `stateless: true`: " + Cite(plan["state"]));
  }
  return lines;
}

}  // namespace headrace::javascript
