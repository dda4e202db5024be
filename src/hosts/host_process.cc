#include "hosts/host_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "core/text.h"

namespace headrace {
namespace {

/// What a pipe holds, and so all that a host can have printed that is not yet read.
constexpr size_t kPipeBytes = 65536;
constexpr size_t kLastWordsBytes = 1024;

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Result<std::unique_ptr<HostProcess>> HostProcess::Start(HostProgram program) {
  const std::string& path = program.arguments.front();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("start", path);
  File ours(ends[0], "the host");
  const File theirs(ends[1], "the engine");
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("start", path);
  File output(ends[0], "the host's output");
  const File errors(ends[1], "the host's output");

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

  const std::vector<char*> environment = Pointers(program.environment);
  const std::vector<char*> arguments = Pointers(program.arguments);
  pid_t pid = 0;
  const int failure =
      posix_spawnp(&pid, path.c_str(), &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) {
    errno = failure;
    return SystemError("start", path);
  }
  return std::unique_ptr<HostProcess>(
      new HostProcess(pid, std::move(ours), std::move(output), program.is_open));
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

void HostProcess::ReadOutput() {
  std::array<char, kPipeBytes> bytes;
  const Result<size_t> count = output_.Read(bytes);
  if (!count.ok() || *count == 0) {
    output_ = {};
    return;
  }
  printed_.append(bytes.data(), *count);
  if (!is_open_) printed_.resize(std::min(printed_.size(), kLastWordsBytes));
}

bool HostProcess::Wait(std::chrono::milliseconds time) {
  std::array<pollfd, 2> watched{{{socket_.fd(), POLLIN, 0}, {output_.fd(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), static_cast<int>(time.count())) <= 0) return false;
  if (watched[1].revents != 0) ReadOutput();
  return watched[0].revents != 0;
}

std::vector<std::string> HostProcess::TakePrinted(bool is_done) {
  constexpr size_t kLongestLine = size_t{1} << 20;
  if (!is_open_) return {};
  const size_t end =
      is_done || printed_.size() > kLongestLine ? printed_.size() : printed_.rfind('\n') + 1;
  std::vector<std::string> lines;
  for (size_t start = 0; start < end; start += lines.back().size() + 1)
    lines.push_back(printed_.substr(start, std::min(printed_.find('\n', start), end) - start));
  printed_.erase(0, end);
  return lines;
}

HostProcess::Ending HostProcess::Stop() {
  kill(-pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = 0;

  std::string description = WIFSIGNALED(status)
                                ? sigdescr_np(WTERMSIG(status))
                                : fmt::format("exit status {}", WEXITSTATUS(status));
  if (output_.WaitReadable(0)) ReadOutput();
  if (!is_open_ && !printed_.empty()) description += fmt::format("; it said: {}", Trim(printed_));
  return {WIFEXITED(status) && WEXITSTATUS(status) == protocol::kOutOfMemoryStatus,
          std::move(description)};
}

}  // namespace headrace
