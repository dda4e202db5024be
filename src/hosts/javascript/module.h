#pragma once

#include <v8.h>

namespace headrace::javascript {

// Each is empty if it throws.

v8::MaybeLocal<v8::Module> CompileModule(v8::Local<v8::String> source, v8::Local<v8::String> name);

/// Links a bundle to the built-in modules of `runtime`, and runs it as far as it can go.
v8::MaybeLocal<v8::Promise> EvaluateModule(v8::Local<v8::Module> module,
                                           v8::Local<v8::Value> runtime);

}  // namespace headrace::javascript
