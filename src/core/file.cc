#include "core/file.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>
#include <vector>

namespace headrace {
namespace {

bool IsUrl(const fs::path& path) {
  return path.is_relative() && path.native().find("://") != std::string::npos;
}

}  // namespace

Error SystemError(std::string_view doing, std::string_view what) {
  const int code = errno;
  Error error = Failed("cannot {} {}: {}", doing, what, std::generic_category().message(code));
  if (code == ENOSPC || code == EDQUOT) error.hint = kDiskFullHint;
  return error;
}

File& File::operator=(File&& other) noexcept {
  std::swap(fd_, other.fd_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

Result<File> File::Open(const fs::path& path, int flags, mode_t mode) {
  std::string name = DisplayPath(path);
  const int fd = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (fd < 0) return SystemError((flags & O_CREAT) != 0 ? "create" : "open", name);
  return File(fd, std::move(name));
}

Result<File> File::Duplicate(int fd, std::string name) {
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return SystemError("open", name);
  return File(copy, std::move(name));
}

Result<File> File::Temporary() {
  std::error_code ignored;
  std::string name = fs::temp_directory_path(ignored) / "headrace-XXXXXX";
  const int fd = mkostemp(name.data(), O_CLOEXEC);
  if (fd < 0) return SystemError("create", name);
  unlink(name.c_str());
  return File(fd, std::move(name));
}

Result<File> File::InMemory(std::string name) {
  const int fd = memfd_create("headrace", MFD_CLOEXEC);
  if (fd < 0) return SystemError("create", name);
  return File(fd, std::move(name));
}

Result<size_t> File::Read(std::span<char> into) const {
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd_, into.data(), into.size()));
  if (count < 0) return SystemError("read", name_);
  return static_cast<size_t>(count);
}

Result<size_t> File::ReadAt(std::span<char> into, size_t offset) const {
  const ssize_t count =
      TEMP_FAILURE_RETRY(pread(fd_, into.data(), into.size(), static_cast<off_t>(offset)));
  if (count < 0) return SystemError("read", name_);
  return static_cast<size_t>(count);
}

Result<std::string> File::ReadAll() const {
  std::string content;
  std::array<char, 65536> chunk;
  for (;;) {
    HR_ASSIGN(const size_t count, Read(chunk));
    if (count == 0) return content;
    content.append(chunk.data(), count);
  }
}

Status File::Write(std::string_view bytes) const { return Write(std::span(&bytes, 1)); }

Status File::Write(std::span<const std::string_view> pieces) const {
  std::vector<iovec> left;
  left.reserve(pieces.size());
  for (const std::string_view piece : pieces) {
    if (!piece.empty()) left.push_back({const_cast<char*>(piece.data()), piece.size()});
  }
  for (size_t next = 0; next < left.size();) {
    const int count = static_cast<int>(std::min<size_t>(left.size() - next, IOV_MAX));
    const ssize_t written = TEMP_FAILURE_RETRY(writev(fd_, &left[next], count));
    if (written < 0 && errno == EAGAIN) {
      // Another program can hand us a non-blocking pipe.
      pollfd writable{fd_, POLLOUT, 0};
      poll(&writable, 1, -1);
      continue;
    }
    if (written < 0) return SystemError("write", name_);
    auto done = static_cast<size_t>(written);
    while (next < left.size() && done >= left[next].iov_len) done -= left[next++].iov_len;
    if (done > 0) {
      left[next] = {static_cast<char*>(left[next].iov_base) + done, left[next].iov_len - done};
    }
  }
  return {};
}

Status File::Truncate(size_t size) const {
  if (ftruncate(fd_, static_cast<off_t>(size)) != 0) return SystemError("resize", name_);
  return {};
}

Status File::Sync() const {
  if (fsync(fd_) != 0) return SystemError("write", name_);
  return {};
}

Result<struct stat> File::Stat() const {
  struct stat info{};
  if (fstat(fd_, &info) != 0) return SystemError("examine", name_);
  return info;
}

bool File::WaitReadable(int milliseconds) const {
  pollfd readable{fd_, POLLIN, 0};
  return poll(&readable, 1, milliseconds) > 0;
}

bool File::TryLock() const { return flock(fd_, LOCK_EX | LOCK_NB) == 0; }

Status File::Lock() const {
  if (TEMP_FAILURE_RETRY(flock(fd_, LOCK_EX)) != 0) return SystemError("lock", name_);
  return {};
}

Result<std::string> ReadFile(const fs::path& path) {
  HR_ASSIGN(const File file, File::Open(path, O_RDONLY));
  return file.ReadAll();
}

Status SyncFolder(const fs::path& folder) {
  HR_ASSIGN(const File handle, File::Open(folder, O_RDONLY | O_DIRECTORY));
  return handle.Sync();
}

Status CreateFolders(const fs::path& folder, mode_t mode) {
  std::error_code ignored;
  if (fs::is_directory(folder, ignored)) return {};
  const fs::path path = Canonical(folder);
  HR_TRY(CreateFolders(path.parent_path()));
  const std::string name = DisplayPath(path);
  if (mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return SystemError("create", name);
  return SyncFolder(path.parent_path());
}

fs::path Canonical(const fs::path& path) {
  if (IsUrl(path)) return path.has_filename() ? path : path.parent_path();
  std::error_code failure;
  const fs::path absolute = fs::absolute(path, failure);
  fs::path resolved = fs::weakly_canonical(absolute, failure);
  if (failure) resolved = absolute.lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

std::string DisplayPath(const fs::path& path) {
  if (IsUrl(path)) return path;
  std::error_code ignored;
  const fs::path relative = path.lexically_normal().lexically_relative(fs::current_path(ignored));
  return relative.empty() || *relative.begin() == ".." ? path.lexically_normal() : relative;
}

fs::path InstalledFile(std::string_view name) {
  return Canonical("/proc/self/exe").parent_path().parent_path() / "libexec" / name;
}

bool IsGlob(std::string_view pattern) {
  return pattern.find_first_of("*?[{") != std::string_view::npos;
}

Result<std::vector<fs::path>> ExpandGlob(const fs::path& pattern) {
  // Leading folders that exist are names, even if they hold `[` or `*`.
  std::string expression;
  fs::path literal;
  bool in_pattern = false;
  for (const fs::path& part : pattern.relative_path()) {
    std::error_code ignored;
    literal /= part;
    in_pattern = in_pattern || !fs::exists(pattern.root_path() / literal, ignored);
    if (!expression.empty() || pattern.is_absolute()) expression += '/';
    for (const char c : part.native()) {
      if (c == '\\' || (!in_pattern && IsGlob({&c, 1}))) expression += '\\';
      expression += c;
    }
  }

  std::vector<fs::path> matches;
  const auto add_matches = [&](const std::string& wanted) -> Result<size_t> {
    glob_t found{};
    const auto is_fatal = [](const char*, int code) -> int {
      return code != ENOENT && code != ENOTDIR;
    };
    const int outcome = glob(wanted.c_str(), GLOB_BRACE | GLOB_NOSORT, is_fatal, &found);
    const size_t count = found.gl_pathc;
    matches.insert(matches.end(), found.gl_pathv, found.gl_pathv + count);
    globfree(&found);
    if (outcome != 0 && outcome != GLOB_NOMATCH) return SystemError("list", pattern.native());
    return count;
  };

  const size_t deep = expression.find("**/");
  if (deep == std::string::npos) {
    HR_TRY(add_matches(expression));
  } else {
    constexpr int kMaxDepth = 32;
    std::string folders = expression.substr(0, deep);
    for (int depth = 0; depth < kMaxDepth; ++depth) {
      HR_TRY(add_matches(folders + expression.substr(deep + 3)));
      folders += "*/";
      HR_ASSIGN(const size_t deeper, add_matches(folders));
      matches.resize(matches.size() - deeper);
      if (deeper == 0) break;
    }
  }
  std::ranges::sort(matches, {},
                    [](const fs::path& path) { return std::string_view(path.native()); });
  return matches;
}

}  // namespace headrace
