#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "hosts/protocol.h"

namespace headrace {

/// The engine's handle on one host. Destroying it kills the host.
class HostProcess {
 public:
  /// `program` is the name of a host that is installed with the engine.
  static Result<std::unique_ptr<HostProcess>> Start(std::string_view program);

  HostProcess(const HostProcess&) = delete;
  HostProcess& operator=(const HostProcess&) = delete;
  ~HostProcess();

  const File& socket() const { return socket_; }
  /// Lets the host map `buffer`, unless it has already.
  Status Share(const SharedBuffer& buffer);
  /// Resident bytes, not counting shared buffers and libraries.
  uint64_t PrivateMemory() const;

  struct Ending {
    bool out_of_memory;
    std::string description;
  };
  /// Kills the host if it still runs, and says how it ended.
  Ending Stop();

 private:
  HostProcess(pid_t pid, File socket, File errors)
      : pid_(pid), socket_(std::move(socket)), errors_(std::move(errors)) {}

  pid_t pid_;
  File socket_;
  /// Its standard output and error, which say why a runtime aborted.
  File errors_;
  std::set<uint32_t> shared_;
};

}  // namespace headrace
