#pragma once

#include <cstdlib>
#include <string>

#include "core/file.h"

namespace headrace {

/// A new folder for its owner alone, named after `purpose`. The caller removes it.
inline Result<fs::path> MakeTemporaryFolder(std::string_view purpose) {
  std::error_code no_such_folder;
  const fs::path parent = fs::temp_directory_path(no_such_folder);
  std::string pattern =
      (no_such_folder ? "/tmp" : parent) / fmt::format("headrace-{}-XXXXXX", purpose);
  if (mkdtemp(pattern.data()) == nullptr) return SystemError("create", pattern);
  return Canonical(pattern);
}

}  // namespace headrace
