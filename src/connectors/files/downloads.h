#pragma once

#include <deque>
#include <string>

#include "core/file.h"

namespace headrace {

/// Copies of the objects that a source has opened lately, since it opens each several times.
class Downloads {
 public:
  /// Opens a file on disk or in a bucket.
  Result<File> Open(const fs::path& location);
  /// The same for a Parquet file, of which only the footer will be read.
  Result<File> OpenFooter(const fs::path& location);

 private:
  struct Copy {
    File file;
    uint64_t size;
  };

  /// The oldest first.
  std::deque<Copy> copies_;
  uint64_t bytes_ = 0;
};

}  // namespace headrace
