#pragma once

#include <v8.h>

namespace headrace::javascript {

/// Adds the Natives that runtime/libraries.ts builds on: `library`, `clone` and CryptoNatives.
void AddLibraryNatives(v8::Local<v8::Object> natives);

}  // namespace headrace::javascript
