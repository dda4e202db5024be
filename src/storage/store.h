#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/file.h"

namespace headrace {

using Instant = std::chrono::sys_time<std::chrono::milliseconds>;

inline Instant Now() {
  return std::chrono::time_point_cast<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

struct StoredEntry {
  /// From the store's root.
  std::string path;
  uint64_t size = 0;
  Instant modified{};
  /// Changes whenever the content does, where the store can tell.
  std::string tag{};
};

/// A file or an object that can be read at any offset. Thread-safe.
class StoredFile {
 public:
  virtual ~StoredFile() = default;

  virtual uint64_t size() const = 0;
  /// As in StoredEntry.
  virtual std::string tag() const { return {}; }
  /// Fills all of `into`, which ends within the file.
  virtual Status ReadAt(std::span<char> into, uint64_t offset) = 0;
};

/// A new file on its way into a store. Until Finish, all, some or none of it may be there.
class Upload {
 public:
  virtual ~Upload() = default;

  /// Where to write its content.
  virtual const File& file() const = 0;
  /// Makes the file and its name durable.
  virtual Status Finish() = 0;
};

/// The sole right to do something, for as long as this object lasts.
class Lease {
 public:
  virtual ~Lease() = default;

  /// Fails if the right may have passed to another, as it can while a process is paused.
  virtual Status Confirm() = 0;
};

/// A folder on disk or a prefix in a bucket. Paths are relative to it, with `/` between their
/// parts, and folders come into being as they are needed. A write that has returned survives a
/// power loss. Thread-safe.
class Store {
 public:
  struct Listing {
    bool recursive = false;
    /// Only the paths that sort after this one.
    std::string after{};
  };

  struct Renaming {
    std::string from;
    std::string to;
  };

  virtual ~Store() = default;

  /// An absolute path, `s3://bucket/prefix` or `gs://bucket/prefix`, with no `/` at its end.
  virtual const std::string& uri() const = 0;

  /// Null if there is no such file.
  virtual Result<std::unique_ptr<StoredFile>> Open(const std::string& path) = 0;
  /// Nothing if there is no such file.
  virtual Result<std::optional<std::string>> Read(const std::string& path) = 0;
  /// The files in `folder`, which may be empty or absent, in the order of their paths.
  virtual Result<std::vector<StoredEntry>> List(const std::string& folder,
                                                const Listing& listing) = 0;

  /// For a large file, whose name is unique.
  virtual Result<std::unique_ptr<Upload>> Create(const std::string& path) = 0;
  /// Readers see the old content or all of the new.
  virtual Status Write(const std::string& path, std::string_view bytes) = 0;
  /// The same, but only if the name is free. False if it holds other bytes, and true if it holds
  /// these, as it does after an attempt whose answer was lost. After a failure either may be so.
  virtual Result<bool> CreateIfAbsent(const std::string& path, std::string_view bytes) = 0;
  /// It is no fault if there is no such file.
  virtual Status Remove(const std::string& path) = 0;
  /// In order, replacing what is there, and passing over a file that has gone. Each appears whole,
  /// but after a failure in a bucket it may still have its old name too.
  virtual Status Rename(const std::vector<Renaming>& files) = 0;

  /// Null if another process has it. That of a process that has died passes on, at once on disk
  /// and after a short wait in a bucket.
  virtual Result<std::unique_ptr<Lease>> Lock(const std::string& path) = 0;
};

/// Whether it is an `s3://` or `gs://` URL.
bool IsRemote(std::string_view location);

/// `location` is a URL, with `file:` among the schemes, or an absolute path. Touches nothing.
Result<std::shared_ptr<Store>> OpenStore(const std::string& location);

std::shared_ptr<Store> NewLocalStore(const fs::path& root);

/// A regular file, at the size that it has now.
Result<std::unique_ptr<StoredFile>> AsStoredFile(File file);

}  // namespace headrace
