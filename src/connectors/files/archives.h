#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "connectors/files/downloads.h"
#include "formats/row_formats.h"

namespace headrace {

/// The archive that a path such as `data.zip/2024/sales.csv` leads into, if it does.
std::optional<fs::path> ArchiveHolding(const fs::path& path);

/// Keeps the archives that are in use open, so that each is not read again for every member.
class Archives {
 public:
  /// Valid until the next call.
  Result<Archive*> Get(const fs::path& path);
  /// Opens a file on disk, in a bucket or in an archive.
  Result<File> OpenFile(const fs::path& path);
  /// The same, to learn a binary file's columns. Its rows may be missing.
  Result<File> OpenForColumns(const fs::path& path, Format format);

 private:
  Downloads downloads_;
  /// The most recently used first.
  std::deque<std::pair<fs::path, std::unique_ptr<Archive>>> open_;
};

}  // namespace headrace
