#pragma once

#include <v8.h>

#include <string>
#include <vector>

#include "core/json.h"

namespace headrace::javascript {

/// Compiles the user's scripts without running them. A syntax error is a usage error.
Result<std::vector<v8::Local<v8::Script>>> Compile(const Json& scripts);

/// The Plan of analysis/plan.ts, or the analysis's refusal. Runs in a context of its own.
Result<Json> Analyse(const Json& settings);

/// A plan in the words of `headrace check`.
std::vector<std::string> DescribePlan(const Json& plan, const Json& settings);

}  // namespace headrace::javascript
