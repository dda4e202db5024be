#pragma once

#include <optional>
#include <vector>

#include "connectors/files/archives.h"
#include "core/source.h"
#include "formats/format.h"

namespace headrace {

struct InputFile {
  fs::path path;  ///< Canonical, and continued into an archive for one of its members.
  Format format;
  uint64_t size;
};

/// The form in which a format's records are read.
Shape ShapeOf(Format format);

struct Listing {
  /// They all have the same Shape.
  std::vector<InputFile> files;
  /// For the user: what was left out.
  std::vector<std::string> notes;
};

/// The files that a path, glob, folder or archive stands for, in the order in which to read them.
/// Refuses input that the run would overwrite, and leaves out what it wrote before.
Result<Listing> ListInput(const fs::path& wanted, std::optional<Format> format,
                          const std::vector<LocalOutput>& outputs, Archives& archives);

}  // namespace headrace
