#pragma once

#include <dlfcn.h>

#include "core/file.h"

namespace headrace {

/// Loads `headrace-NAME.so` for good, and returns what its C function `entry` does.
template <typename Module>
Result<const Module*> LoadModule(std::string_view name, const char* entry) {
  void* library = dlopen(InstalledFile(fmt::format("headrace-{}.so", name)).c_str(), RTLD_LAZY);
  void* function = library == nullptr ? nullptr : dlsym(library, entry);
  if (function == nullptr)
    return Failed("cannot load the module for {}: {}", name, dlerror())
        .Hint("`./dev build` builds it");
  return reinterpret_cast<const Module* (*)()>(function)();
}

}  // namespace headrace
