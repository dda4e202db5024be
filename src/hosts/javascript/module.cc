#include "hosts/javascript/module.h"

#include <cstdint>

#include "hosts/javascript/isolate.h"

namespace headrace::javascript {
namespace {

/// Where the isolate holds the runtime for Resolve, to which V8 passes nothing of ours.
constexpr uint32_t kRuntimeSlot = 1;

v8::MaybeLocal<v8::Module> Resolve(v8::Local<v8::Context> /*context*/,
                                   v8::Local<v8::String> specifier,
                                   v8::Local<v8::FixedArray> /*attributes*/,
                                   v8::Local<v8::Module> /*importer*/) {
  const auto* runtime =
      static_cast<v8::Local<v8::Value>*>(v8::Isolate::GetCurrent()->GetData(kRuntimeSlot));
  v8::Local<v8::Value> source;
  if (!CallMethod(*runtime, "builtinSource", {specifier}).ToLocal(&source)) return {};
  return CompileModule(source.As<v8::String>(), NewString(""));
}

}  // namespace

v8::MaybeLocal<v8::Module> CompileModule(v8::Local<v8::String> source, v8::Local<v8::String> name) {
  const v8::ScriptOrigin origin(name, 0, 0, false, -1, {}, false, false, /*is_module=*/true);
  v8::ScriptCompiler::Source code(source, origin);
  return v8::ScriptCompiler::CompileModule(v8::Isolate::GetCurrent(), &code);
}

v8::MaybeLocal<v8::Promise> EvaluateModule(v8::Local<v8::Module> module,
                                           v8::Local<v8::Value> runtime) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = isolate->GetCurrentContext();
  isolate->SetData(kRuntimeSlot, &runtime);
  const bool is_linked = module->InstantiateModule(context, Resolve).FromMaybe(false);
  isolate->SetData(kRuntimeSlot, nullptr);
  v8::Local<v8::Value> promise;
  if (!is_linked || !module->Evaluate(context).ToLocal(&promise)) return {};
  isolate->PerformMicrotaskCheckpoint();
  return promise.As<v8::Promise>();
}

}  // namespace headrace::javascript
