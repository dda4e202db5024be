#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/file.h"
#include "core/registry.h"
#include "pipeline/recipe.h"

namespace headrace::authoring {

Status WriteFile(const fs::path& path, std::string_view content);

/// Made when it is first needed, and removed with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  /// Returns the file's path.
  Result<fs::path> Write(const std::string& name, std::string_view content);
  /// Empty until a file is written.
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// The files under a folder, nearest first, without hidden ones and installed packages.
std::vector<fs::path> ProjectFiles(const fs::path& folder, size_t max_entries);

/// Notices when an author saves. It polls, which also works on network and shared folders.
class FileWatch {
 public:
  explicit FileWatch(const Registry& registry);

  void AddFile(const fs::path& path);
  /// Its code and YAML files.
  void AddFolder(const fs::path& folder);
  /// The pipeline file, the files of its code, and their folders, for what they import.
  void AddCodeOf(const Recipe& recipe);

  /// Since the files were added, or this was last true. Waits for a save in progress to end.
  bool HasChanged();

 private:
  void AddNamedBy(const Setting& setting);
  std::string StampOfFolder(const fs::path& folder) const;
  bool Restamp();

  std::set<std::string, std::less<>> extensions_;
  std::map<fs::path, std::string> files_;
  std::map<fs::path, std::string> folders_;
};

}  // namespace headrace::authoring
