// Preloaded into the program by tests/e2e/storage_faults.py. It numbers the calls that touch one
// folder, and can make one of them the process's last, or make it fail.
//
//   FAULT_FOLDER   the folder, with links resolved
//   FAULT_RECORD   a folder elsewhere. Its file `calls` gets a line for each call. With each fsync,
//                  the file named after the inode gets what is now durable: a file's content, or a
//                  folder's entries.
//   FAULT_KILL_AT, FAULT_FAIL_AT   the number of a call, from 1

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

namespace {

namespace fs = std::filesystem;

/// While it is set, calls are this library's own.
thread_local bool is_inside = false;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path ViaDescriptor(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

/// What a call is about: a descriptor, or a name that may be relative to one.
struct Subject {
  int fd = AT_FDCWD;
  const char* name = nullptr;

  std::string Path() const {
    std::error_code ignored;
    const fs::path base =
        fd == AT_FDCWD ? fs::current_path(ignored) : fs::read_symlink(ViaDescriptor(fd), ignored);
    return name == nullptr ? base : (base / name).lexically_normal();
  }
};

std::string InodeOf(const fs::path& path) {
  struct stat info{};
  stat(path.c_str(), &info);
  return std::to_string(info.st_ino);
}

class Recorder {
 public:
  static Recorder& Get() {
    // Never destroyed, since calls go on while the process ends.
    static auto* const kRecorder = new Recorder();
    return *kRecorder;
  }

  /// Calls that are counted happen one at a time, so that the record has their true order.
  template <typename Call>
  auto Count(std::string_view kind, const Subject& subject, const Call& call) -> decltype(call()) {
    const std::string path = subject.Path();
    if (folder_.empty() || !(path + '/').starts_with(folder_ + '/')) return call();
    const std::scoped_lock lock(mutex_);
    const std::string number = std::to_string(++count_);
    if (number == kill_at_) kill(getpid(), SIGKILL);
    const bool fails = number == fail_at_;
    // An inode that stays open is not used again, so its number goes on meaning one file.
    if (kind == "unlink" || kind == "rename") open(path.c_str(), O_PATH | O_CLOEXEC);
    const auto result = fails ? -1 : call();
    const int code = fails ? EIO : errno;
    if (kind == "fsync" && result == 0) KeepDurable(subject.fd);
    std::ofstream(record_ / "calls", std::ios::app)
        << kind << (result < 0 ? " failed ." : " done .") << path.substr(folder_.size()) << '\n';
    errno = code;
    return result;
  }

 private:
  void KeepDurable(int fd) const {
    const fs::path synced = ViaDescriptor(fd);
    std::ofstream kept(record_ / InodeOf(synced), std::ios::binary);
    if (fs::is_directory(synced)) {
      for (const fs::directory_entry& entry : fs::directory_iterator(synced))
        kept << InodeOf(entry) << (entry.is_directory() ? " folder " : " file ")
             << entry.path().filename().native() << '\n';
    } else {
      kept << std::ifstream(synced, std::ios::binary).rdbuf();
    }
  }

  std::string folder_ = Variable("FAULT_FOLDER");
  fs::path record_ = Variable("FAULT_RECORD");
  std::string kill_at_ = Variable("FAULT_KILL_AT");
  std::string fail_at_ = Variable("FAULT_FAIL_AT");
  std::mutex mutex_;
  int count_ = 0;
};

template <typename Call>
auto Intercept(std::string_view kind, const Subject& subject, const Call& call) {
  if (is_inside) return call();
  is_inside = true;
  const auto result = Recorder::Get().Count(kind, subject, call);
  is_inside = false;
  return result;
}

template <typename... Arguments>
ssize_t Forward(std::string_view kind, const Subject& subject, int number, Arguments... arguments) {
  return Intercept(kind, subject, [&] { return syscall(number, arguments...); });
}

int Open(int folder, const char* name, int flags, va_list rest) {
  const bool creates = (flags & O_CREAT) != 0;
  const mode_t mode = creates || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  return Forward(creates ? "create" : "open", {folder, name}, SYS_openat, folder, name, flags,
                 mode);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

int open(const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = Open(AT_FDCWD, name, flags, rest);
  va_end(rest);
  return fd;
}

int openat(int folder, const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = Open(folder, name, flags, rest);
  va_end(rest);
  return fd;
}

int __open_2(const char* name, int flags) { return open(name, flags); }

DIR* opendir(const char* name) {
  const int fd = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return fd < 0 ? nullptr : fdopendir(fd);
}

ssize_t read(int fd, void* into, size_t size) {
  return Forward("read", {fd}, SYS_read, fd, into, size);
}
ssize_t pread(int fd, void* into, size_t size, off_t offset) {
  return Forward("read", {fd}, SYS_pread64, fd, into, size, offset);
}
ssize_t write(int fd, const void* bytes, size_t size) {
  return Forward("write", {fd}, SYS_write, fd, bytes, size);
}
ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  return Forward("write", {fd}, SYS_pwrite64, fd, bytes, size, offset);
}
ssize_t writev(int fd, const iovec* pieces, int count) {
  return Forward("write", {fd}, SYS_writev, fd, pieces, count);
}
int ftruncate(int fd, off_t size) noexcept {
  return Forward("write", {fd}, SYS_ftruncate, fd, size);
}

/// The record stands for the disk, so there is no need to wait for the real one.
int fsync(int fd) {
  return Intercept("fsync", {fd}, [] { return 0; });
}

int mkdir(const char* name, mode_t mode) noexcept {
  return Forward("mkdir", {.name = name}, SYS_mkdirat, AT_FDCWD, name, mode);
}
int link(const char* from, const char* to) noexcept {
  return Forward("link", {.name = to}, SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
}
int rename(const char* from, const char* to) noexcept {
  return Forward("rename", {.name = to}, SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
}
int unlink(const char* name) noexcept {
  return Forward("unlink", {.name = name}, SYS_unlinkat, AT_FDCWD, name, 0);
}
int rmdir(const char* name) noexcept {
  return Forward("unlink", {.name = name}, SYS_unlinkat, AT_FDCWD, name, AT_REMOVEDIR);
}

int open64(const char*, int, ...) __attribute__((alias("open")));
int openat64(int, const char*, int, ...) __attribute__((alias("openat")));
ssize_t pread64(int, void*, size_t, off_t) __attribute__((alias("pread")));
ssize_t pwrite64(int, const void*, size_t, off_t) __attribute__((alias("pwrite")));
int ftruncate64(int, off_t) noexcept __attribute__((alias("ftruncate")));
int fdatasync(int) __attribute__((alias("fsync")));
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
