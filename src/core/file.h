#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace headrace {

namespace fs = std::filesystem;

inline constexpr std::string_view kDiskFullHint = "the disk is full: free some space and run again";

/// "cannot `doing` `what`: reason", from errno.
Error SystemError(std::string_view doing, std::string_view what);

/// An open descriptor, with the name that its errors mention.
class File {
 public:
  File() = default;
  File(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  static Result<File> Open(const fs::path& path, int flags, mode_t mode = 0666);
  /// A second handle on a descriptor that stays open, such as standard input.
  static Result<File> Duplicate(int fd, std::string name);
  /// An owner-only file with no name, on disk.
  static Result<File> Temporary();
  /// A file with no name, in memory.
  static Result<File> InMemory(std::string name);

  int fd() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  /// Reads what is there, up to the size of `into`. Zero means the end.
  Result<size_t> Read(std::span<char> into) const;
  Result<size_t> ReadAt(std::span<char> into, size_t offset) const;
  Result<std::string> ReadAll() const;
  Status Write(std::string_view bytes) const;
  Status Write(std::span<const std::string_view> pieces) const;
  Status Truncate(size_t size) const;
  Status Sync() const;
  Result<struct stat> Stat() const;
  /// Whether a read would return within `milliseconds`.
  bool WaitReadable(int milliseconds) const;
  /// Takes an exclusive lock that ends with the descriptor. False if another holds it.
  bool TryLock() const;
  Status Lock() const;

 private:
  int fd_ = -1;
  std::string name_;
};

Result<std::string> ReadFile(const fs::path& path);

/// Makes the names in a folder survive a power loss.
Status SyncFolder(const fs::path& folder);

/// Creates a folder and its parents, durably. `mode` applies to the last one.
Status CreateFolders(const fs::path& folder, mode_t mode = 0777);

/// Absolute, with links resolved as far as the path exists, and no trailing slash.
fs::path Canonical(const fs::path& path);

/// Relative to the working directory when inside it: for messages.
std::string DisplayPath(const fs::path& path);

/// A host or a module that is installed with the running program.
fs::path InstalledFile(std::string_view name);

bool IsGlob(std::string_view pattern);

/// The paths that match, in byte order. `**` crosses folders.
Result<std::vector<fs::path>> ExpandGlob(const fs::path& pattern);

}  // namespace headrace
