#include "hosts/javascript/scripts.h"

#include "core/text.h"
#include "hosts/javascript/bundles.h"
#include "hosts/javascript/isolate.h"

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

}  // namespace

Result<std::vector<v8::Local<v8::Script>>> Compile(const Json& scripts) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  std::vector<v8::Local<v8::Script>> compiled;
  for (const Json& script : scripts) {
    const v8::TryCatch caught(isolate);
    v8::ScriptOrigin origin(NewString(script["path"].get<std::string>()));
    const v8::Local<v8::String> source = NewString(script["source"].get_ref<const std::string&>());
    if (!v8::Script::Compile(isolate->GetCurrentContext(), source, &origin)
             .ToLocal(&compiled.emplace_back())) {
      Error error = BadUsage(
          "{}",
          ToUtf8(caught.Exception()->ToString(isolate->GetCurrentContext()).ToLocalChecked()));
      Locate(caught.Message(), error);
      if (error.message.find("import statement") != std::string::npos ||
          error.message.ends_with("'export'")) {
        error.hint = "write a script with a top-level `function process(text)`, not a module";
      }
      return error;
    }
  }
  return compiled;
}

Result<Json> Analyse(const Json& settings) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Context> context = v8::Context::New(isolate);
  const v8::Context::Scope entered(context);
  const v8::TryCatch caught(isolate);
  const Json request{{"scripts", settings["scripts"]},
                     {"entry", settings["function"]},
                     {"dialect", settings["dialect"]}};
  v8::Local<v8::Value> result;
  if (!CallMethod(RunBundle(AnalysisBundle()), "analyse", {ToJavaScript(request)})
           .ToLocal(&result)) {
    return Failed("cannot analyse the script: {}", ToUtf8(caught.Message()->Get()));
  }
  Json plan = Json::parse(ToUtf8(v8::JSON::Stringify(context, result).ToLocalChecked()));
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
