#pragma once

#include <string_view>

namespace headrace::javascript {

// The TypeScript beside this file, each folder bundled into a function body that returns its
// exports.
std::string_view AnalysisBundle();
std::string_view RuntimeBundle();

}  // namespace headrace::javascript
