#pragma once

#include <string_view>

namespace headrace::javascript {

// The TypeScript beside this file, each folder bundled into a function body that returns its
// exports.
std::string_view AnalysisBundle();
std::string_view RuntimeBundle();

// The libraries of runtime/libraries.ts.
std::string_view BytesBundle();
std::string_view EncodingBundle();
std::string_view UrlBundle();

}  // namespace headrace::javascript
