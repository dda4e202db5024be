#include "authoring/project_files.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <thread>

#include "core/temporary_folder.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

/// Code can sit in a home folder, which is too large to look through several times a second.
constexpr size_t kWatchedEntries = 2000;
/// An editor may empty or remove a file before it writes the new content.
constexpr std::chrono::milliseconds kQuietTime(50);
constexpr int kMaxWaits = 20;

std::string StampOf(const fs::path& path) {
  struct stat found{};
  if (stat(path.c_str(), &found) != 0) return "";
  return fmt::format("{} {} {} {}.{}\n", path.native(), found.st_ino, found.st_size,
                     found.st_mtim.tv_sec, found.st_mtim.tv_nsec);
}

}  // namespace

Status WriteFile(const fs::path& path, std::string_view content) {
  HR_ASSIGN(const File file, File::Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  return file.Write(content);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

Result<fs::path> ScratchFolder::Write(const std::string& name, std::string_view content) {
  if (path_.empty()) {
    HR_ASSIGN(path_, MakeTemporaryFolder("trial"));
  }
  HR_TRY(WriteFile(path_ / name, content));
  return path_ / name;
}

std::vector<fs::path> ProjectFiles(const fs::path& folder, size_t max_entries) {
  std::vector<fs::path> files;
  size_t entries = 0;
  for (std::deque<fs::path> folders{folder}; !folders.empty(); folders.pop_front()) {
    std::error_code failure;
    for (fs::directory_iterator entry(folders.front(), failure);
         entry != fs::directory_iterator() && entries++ < max_entries; entry.increment(failure)) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') || name == "node_modules" || name == "site-packages") continue;
      if (!entry->is_directory(failure)) {
        files.push_back(entry->path());
      } else if (!entry->is_symlink(failure)) {
        folders.push_back(entry->path());
      }
    }
  }
  return files;
}

FileWatch::FileWatch(const Registry& registry) : extensions_{".sql", ".yaml", ".yml"} {
  for (const Component<Step>& step : registry.steps) {
    for (const std::string_view extension : Split(step.extensions, '|')) {
      if (!extension.empty()) extensions_.emplace(extension);
    }
  }
}

void FileWatch::AddFile(const fs::path& path) {
  if (!files_.contains(path)) files_[path] = StampOf(path);
}

void FileWatch::AddFolder(const fs::path& folder) {
  if (!folders_.contains(folder)) folders_[folder] = StampOfFolder(folder);
}

void FileWatch::AddCodeOf(const Recipe& recipe) {
  if (!recipe.file.empty()) AddFile(recipe.file);
  const Result<Setting> root = recipe.Resolve();
  if (!root.ok()) return;
  const Setting* source = root->Find("source");
  const Setting* type = source == nullptr ? nullptr : source->Find("type");
  if (type != nullptr && type->text != "python") source = source->Find("parse");
  for (const Setting* code : {source, root->Find("steps"), root->Find("after")}) {
    if (code != nullptr) AddNamedBy(*code);
  }
}

void FileWatch::AddNamedBy(const Setting& setting) {
  for (const Setting& child : setting.children) AddNamedBy(child);
  if (setting.text.empty()) return;
  const fs::path path = setting.base / setting.text;
  std::error_code ignored;
  if (setting.key == "path") AddFolder(fs::is_directory(path, ignored) ? path : path.parent_path());
  if (fs::is_regular_file(path, ignored)) AddFile(path);
}

std::string FileWatch::StampOfFolder(const fs::path& folder) const {
  std::vector<fs::path> files = ProjectFiles(folder, kWatchedEntries);
  std::ranges::sort(files);
  std::string stamp;
  for (const fs::path& file : files) {
    if (extensions_.contains(file.extension().native())) stamp += StampOf(file);
  }
  return stamp;
}

bool FileWatch::Restamp() {
  bool has_changed = false;
  const auto update = [&](std::string& known, const std::string& now) {
    has_changed = std::exchange(known, now) != now || has_changed;
  };
  for (auto& [path, stamp] : files_) update(stamp, StampOf(path));
  for (auto& [folder, stamp] : folders_) update(stamp, StampOfFolder(folder));
  return has_changed;
}

bool FileWatch::HasChanged() {
  int waits = 0;
  for (; waits < kMaxWaits && Restamp(); ++waits) std::this_thread::sleep_for(kQuietTime);
  return waits > 0;
}

}  // namespace headrace::authoring
