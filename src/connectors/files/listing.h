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
  /// In a bucket: that of its object.
  std::string tag{};
  /// Its PartitionOf, as far as that lies inside the folder that the user named.
  std::string partition{};
};

/// The folders such as `region=eu/day=2027-01-02` that lead straight to a file, among all but the
/// first `outer` of its path.
std::string PartitionOf(const fs::path& file, size_t outer = 0);

/// Differs after any change to the file. Empty if that cannot be promised.
std::string StampOf(const InputFile& file);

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
