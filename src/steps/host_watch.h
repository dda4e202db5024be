#pragma once

// The watchdog: waits for a host's answer, and kills a host that is past its limits.

#include <chrono>
#include <functional>
#include <memory>

#include "core/step.h"
#include "hosts/host_process.h"

namespace headrace {

inline constexpr std::chrono::milliseconds kWatchTick(20);

struct HostWatch {
  std::chrono::milliseconds time_limit;
  /// The step's option that sets it.
  std::string_view time_option;
  uint64_t memory_limit;
  /// What the host's log lines are shown under. If empty they are dropped.
  std::string_view log_name{};
  /// The time limit starts afresh whenever this changes.
  std::function<uint32_t()> row_in_hand = [] { return 0; };
  /// If it is set, a wait ends in kBusy after a tick, and this adds up the time of such waits.
  std::chrono::steady_clock::duration* time_so_far = nullptr;
};

/// A host's answer, or why there was none.
struct HostReply {
  enum class Kind : uint8_t { kAnswered, kBusy, kTimedOut, kOutOfMemory, kCrashed };

  Kind kind;
  std::string text{};  ///< The answer's payload, or how the host crashed.
};

/// Leaves `host` null if it had to be stopped. Fails if the host refuses, or `pulse` fails.
Result<HostReply> AwaitHost(std::unique_ptr<HostProcess>& host, const HostWatch& watch,
                            const Pulse& pulse);

/// For a reply that is no answer. `when` is such as "on this record".
Error ExplainSilence(const HostReply& reply, const HostWatch& watch, std::string_view when);

/// Sleeps before another try: 0.1 s before the first, twice that before the next, up to 10 s.
Status WaitToRetry(uint64_t retries_so_far, const Pulse& pulse);

Error ParseHostError(std::string_view json);

}  // namespace headrace
