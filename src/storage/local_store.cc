#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "storage/store.h"

namespace headrace {
namespace {

constexpr std::string_view kDraftPrefix = ".headrace-draft-";

bool IsAbsent() { return errno == ENOENT || errno == ENOTDIR; }

class LocalFile final : public StoredFile {
 public:
  LocalFile(File file, uint64_t size) : file_(std::move(file)), size_(size) {}

  uint64_t size() const override { return size_; }

  Status ReadAt(std::span<char> into, uint64_t offset) override {
    while (!into.empty()) {
      HR_ASSIGN(const size_t count, file_.ReadAt(into, offset));
      if (count == 0) return Failed("{} was cut short while it was read", file_.name());
      into = into.subspan(count);
      offset += count;
    }
    return {};
  }

 private:
  File file_;
  uint64_t size_;
};

class LocalUpload final : public Upload {
 public:
  LocalUpload(File file, fs::path folder) : file_(std::move(file)), folder_(std::move(folder)) {}

  const File& file() const override { return file_; }

  Status Finish() override {
    HR_TRY(file_.Sync());
    return SyncFolder(folder_);
  }

 private:
  File file_;
  fs::path folder_;
};

class LocalLease final : public Lease {
 public:
  explicit LocalLease(File file) : file_(std::move(file)) {}

  Status Confirm() override { return {}; }

 private:
  File file_;
};

class LocalStore final : public Store {
 public:
  explicit LocalStore(fs::path root) : root_(std::move(root)) {}

  const std::string& uri() const override { return root_.native(); }

  Result<std::unique_ptr<StoredFile>> Open(const std::string& path) override {
    HR_ASSIGN(File file, OpenIfPresent(path));
    if (!file.is_open()) return nullptr;
    return AsStoredFile(std::move(file));
  }

  Result<std::optional<std::string>> Read(const std::string& path) override {
    HR_ASSIGN(const File file, OpenIfPresent(path));
    if (!file.is_open()) return std::nullopt;
    HR_ASSIGN(std::string bytes, file.ReadAll());
    return std::optional(std::move(bytes));
  }

  Result<std::vector<StoredEntry>> List(const std::string& folder,
                                        const Listing& listing) override {
    std::vector<StoredEntry> entries;
    HR_TRY(AddEntries(folder.empty() || folder.ends_with('/') ? folder : folder + '/', listing,
                      entries));
    std::ranges::sort(entries, {}, &StoredEntry::path);
    return entries;
  }

  Result<std::unique_ptr<Upload>> Create(const std::string& path) override {
    const fs::path target = root_ / path;
    HR_TRY(CreateFolders(target.parent_path()));
    HR_ASSIGN(File file, File::Open(target, O_WRONLY | O_CREAT | O_TRUNC));
    return std::make_unique<LocalUpload>(std::move(file), target.parent_path());
  }

  Status Write(const std::string& path, std::string_view bytes) override {
    return Publish(path, bytes,
                   [](const char* draft, const char* target) { return rename(draft, target); })
        .status();
  }

  Result<bool> CreateIfAbsent(const std::string& path, std::string_view bytes) override {
    HR_ASSIGN(const bool was_free, Publish(path, bytes, link));
    if (was_free) return true;
    HR_ASSIGN(const std::optional<std::string> present, Read(path));
    return present == bytes;
  }

  Status Remove(const std::string& path) override {
    const fs::path target = root_ / path;
    if (unlink(target.c_str()) == 0) return SyncFolder(target.parent_path());
    return IsAbsent() ? Status() : SystemError("remove", DisplayPath(target));
  }

  Status Rename(const std::vector<Renaming>& files) override {
    std::set<fs::path> folders;
    for (const auto& [from, to] : files) {
      const fs::path target = root_ / to;
      if (access((root_ / from).c_str(), F_OK) == 0) HR_TRY(CreateFolders(target.parent_path()));
      if (rename((root_ / from).c_str(), target.c_str()) != 0 && errno != ENOENT)
        return SystemError("write", DisplayPath(target));
      folders.insert(target.parent_path());
    }
    // Whoever renamed a file that has gone may have died before this.
    std::error_code ignored;
    for (const fs::path& folder : folders) {
      if (fs::exists(folder, ignored)) HR_TRY(SyncFolder(folder));
    }
    return {};
  }

  Result<std::unique_ptr<Lease>> Lock(const std::string& path) override {
    HR_TRY(CreateFolders((root_ / path).parent_path()));
    HR_ASSIGN(File file, File::Open(root_ / path, O_RDWR | O_CREAT));
    if (!file.TryLock()) return nullptr;
    return std::make_unique<LocalLease>(std::move(file));
  }

 private:
  Result<File> OpenIfPresent(const std::string& path) const {
    const fs::path target = root_ / path;
    const int fd = open(target.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd >= 0) return File(fd, DisplayPath(target));
    return IsAbsent() ? Result<File>(File()) : SystemError("open", DisplayPath(target));
  }

  Status AddEntries(const std::string& prefix, const Listing& listing,
                    std::vector<StoredEntry>& entries) const {
    // A table's log is listed at every commit, and directory_iterator parses each name as a path.
    const fs::path path = root_ / prefix;
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
    if (!folder) return errno == ENOENT ? Status() : SystemError("list", DisplayPath(path));
    std::string full = prefix;

    for (errno = 0; const dirent* entry = readdir(folder.get()); errno = 0) {
      const std::string_view name = entry->d_name;
      full.replace(prefix.size(), std::string::npos, name);
      const bool is_wanted = full > listing.after && !name.starts_with(kDraftPrefix);
      if ((entry->d_type == DT_REG && !is_wanted) || name == "." || name == "..") continue;
      struct stat info{};
      if (stat((root_ / full).c_str(), &info) != 0) {
        if (IsAbsent()) continue;
        return SystemError("examine", DisplayPath(root_ / full));
      }
      if (S_ISDIR(info.st_mode)) {
        if (listing.recursive) HR_TRY(AddEntries(full + '/', listing, entries));
      } else if (is_wanted) {
        const std::chrono::milliseconds modified((info.st_mtim.tv_sec * 1000) +
                                                 (info.st_mtim.tv_nsec / 1'000'000));
        entries.push_back({full, static_cast<uint64_t>(info.st_size), Instant(modified)});
      }
    }
    return errno == 0 ? Status() : SystemError("list", DisplayPath(path));
  }

  /// Writes a draft and has `name` give it its name. False if that is taken.
  Result<bool> Publish(const std::string& path, std::string_view bytes,
                       int (*name)(const char*, const char*)) const {
    const fs::path target = root_ / path;
    const fs::path draft = target.parent_path() / (std::string(kDraftPrefix) + UniqueId());
    HR_TRY(CreateFolders(target.parent_path()));
    Result<bool> was_free = [&]() -> Result<bool> {
      HR_ASSIGN(File file, File::Open(draft, O_WRONLY | O_CREAT | O_EXCL));
      file.set_name(DisplayPath(target));
      HR_TRY(file.Write(bytes));
      HR_TRY(file.Sync());
      if (name(draft.c_str(), target.c_str()) == 0) return true;
      return errno == EEXIST ? Result<bool>(false) : SystemError("write", DisplayPath(target));
    }();
    unlink(draft.c_str());
    HR_TRY(was_free);
    HR_TRY(SyncFolder(target.parent_path()));
    return was_free;
  }

  fs::path root_;
};

}  // namespace

Result<std::unique_ptr<StoredFile>> AsStoredFile(File file) {
  HR_ASSIGN(const struct stat info, file.Stat());
  return std::make_unique<LocalFile>(std::move(file), info.st_size);
}

std::shared_ptr<Store> NewLocalStore(const fs::path& root) {
  return std::make_shared<LocalStore>(Canonical(root));
}

}  // namespace headrace
