#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "hosts/protocol.h"

namespace headrace {

struct HostProgram {
  /// The first is its path.
  std::vector<std::string> arguments;
  /// All that it gets, as NAME=VALUE. By default the same zone and locale on every machine.
  std::vector<std::string> environment{"TZ=UTC", "LC_ALL=en_US.UTF-8"};
  /// Whether its code can open files and sockets, and so print for itself.
  bool is_open = false;

  /// One that is installed with the engine.
  static HostProgram Installed(std::string_view name) { return {{InstalledFile(name)}}; }
};

/// The engine's handle on one host. Destroying it kills the host, and what that has started.
class HostProcess {
 public:
  static Result<std::unique_ptr<HostProcess>> Start(HostProgram program);

  HostProcess(const HostProcess&) = delete;
  HostProcess& operator=(const HostProcess&) = delete;
  ~HostProcess();

  const File& socket() const { return socket_; }
  /// Lets the host map `buffer`, unless it has already.
  Status Share(const SharedBuffer& buffer);
  /// Resident bytes, not counting shared buffers and libraries.
  uint64_t PrivateMemory() const;

  /// Waits until it sends or prints something. True if a message can be received, and then
  /// TakePrinted has all that it printed before.
  bool Wait(std::chrono::milliseconds time);
  /// Lines from an open host. The last one may be unfinished if `is_done`.
  std::vector<std::string> TakePrinted(bool is_done);

  struct Ending {
    bool out_of_memory;
    std::string description;
  };
  /// Kills the host if it still runs, and says how it ended.
  Ending Stop();

 private:
  HostProcess(pid_t pid, File socket, File output, bool is_open)
      : pid_(pid), socket_(std::move(socket)), output_(std::move(output)), is_open_(is_open) {}
  void ReadOutput();

  pid_t pid_;
  File socket_;
  /// Its standard output and error: the code's log, or why a runtime aborted.
  File output_;
  std::string printed_;
  bool is_open_;
  std::set<uint32_t> shared_;
};

}  // namespace headrace
