#pragma once

#include <v8.h>

#include <string>
#include <vector>

#include "core/json.h"
#include "hosts/javascript/source_map.h"

namespace headrace::javascript {

/// Scripts, or else one module.
struct CompiledCode {
  std::vector<v8::Local<v8::Script>> scripts;
  v8::Local<v8::Module> module;
};

/// Compiles the user's code without running it. A syntax error is a usage error.
Result<CompiledCode> Compile(const Json& scripts, const SourceMap& map);

/// The Plan of analysis/plan.ts, or the analysis's refusal. Runs in a context of its own.
Result<Json> Analyse(const Json& settings, const SourceMap& map);

/// A plan in the words of `headrace check`.
std::vector<std::string> DescribePlan(const Json& plan, const Json& settings);

}  // namespace headrace::javascript
