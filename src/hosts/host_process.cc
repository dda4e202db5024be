#include "hosts/host_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/text.h"

namespace headrace {

Result<std::unique_ptr<HostProcess>> HostProcess::Start(std::string_view program) {
  std::string path = InstalledFile(program);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("start", path);
  File ours(ends[0], "the host");
  const File theirs(ends[1], "the engine");
  HR_ASSIGN(File errors, File::InMemory("the host's output"));

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, errors.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors.fd(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, theirs.fd(), protocol::kSocketFd);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, protocol::kSocketFd + 1);
  // In a session of its own, Control-C reaches the engine alone.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  // No secret of the engine's, and the same zone and locale on every machine.
  std::string zone = "TZ=UTC";
  std::string locale = "LC_ALL=en_US.UTF-8";
  const std::array<char*, 3> environment{zone.data(), locale.data(), nullptr};
  const std::array<char*, 2> arguments{path.data(), nullptr};
  pid_t pid = 0;
  const int failure =
      posix_spawn(&pid, path.c_str(), &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) {
    errno = failure;
    return SystemError("start", path);
  }
  return std::unique_ptr<HostProcess>(new HostProcess(pid, std::move(ours), std::move(errors)));
}

HostProcess::~HostProcess() {
  if (pid_ != 0) Stop();
}

Status HostProcess::Share(const SharedBuffer& buffer) {
  const uint32_t id = buffer.id();
  if (!shared_.insert(id).second) return {};
  return protocol::Send(socket_, protocol::Type::kBuffer, protocol::BytesOf(id),
                        buffer.file().fd());
}

uint64_t HostProcess::PrivateMemory() const {
  const Result<std::string> statm = ReadFile(fmt::format("/proc/{}/statm", pid_));
  if (!statm.ok()) return 0;
  const auto pages = Split(*statm, ' ');
  if (pages.size() < 3) return 0;
  return (ParseCount(pages[1]).value_or(0) - ParseCount(pages[2]).value_or(0)) * getpagesize();
}

HostProcess::Ending HostProcess::Stop() {
  kill(pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = 0;

  std::string description = WIFSIGNALED(status)
                                ? sigdescr_np(WTERMSIG(status))
                                : fmt::format("exit status {}", WEXITSTATUS(status));
  std::array<char, 1024> said{};
  if (const Result<size_t> size = errors_.ReadAt(said, 0); size.ok() && *size > 0) {
    description += fmt::format("; it said: {}", Trim({said.data(), *size}));
  }
  return {WIFEXITED(status) && WEXITSTATUS(status) == protocol::kOutOfMemoryStatus,
          std::move(description)};
}

}  // namespace headrace
