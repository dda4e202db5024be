#pragma once

#include <optional>
#include <vector>

#include "core/source.h"
#include "formats/format.h"

namespace headrace {

struct InputFile {
  fs::path path;  ///< Canonical.
  Format format;
  uint64_t size;
};

/// The files that a path, glob or folder stands for, in the order in which to read them.
/// Refuses input that the run would overwrite, and leaves out what it wrote before.
Result<std::vector<InputFile>> ListInput(const fs::path& wanted, std::optional<Format> format,
                                         const std::vector<LocalOutput>& outputs);

}  // namespace headrace
