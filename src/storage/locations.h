#pragma once

// Files that a user names, by a path or by a URL in a bucket. An fs::path holds either.

#include "core/options.h"
#include "storage/store.h"

namespace headrace {

/// What a kPath option names: an absolute path, or a URL as Store::uri spells it.
Result<fs::path> LocationOf(const Options& options, std::string_view name);

/// Null if there is no such object.
Result<std::unique_ptr<StoredFile>> OpenObject(const std::string& url);

/// A temporary file of the object's size and name, with its bytes from `offset` on.
Result<File> Download(StoredFile& object, const std::string& url, uint64_t offset = 0);

/// The file itself, or a temporary copy of the object.
Result<File> OpenLocation(const fs::path& location);

struct FoundObject {
  std::string url;
  uint64_t size = 0;
  std::string tag;
  /// Its path within the folder that was named or matched. Empty if it was so itself.
  std::string within{};
};

/// The object of that name or, failing that, all those in the folder or, failing that, all that the
/// glob matches or that lie in folders which it matches. In the order of their names.
Result<std::vector<FoundObject>> FindObjects(const std::string& url);

}  // namespace headrace
