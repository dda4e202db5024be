#include "steps/host_watch.h"

#include <algorithm>

#include "core/json.h"
#include "core/log.h"

namespace headrace {
namespace {

using protocol::Type;
using Clock = std::chrono::steady_clock;
using Kind = HostReply::Kind;

/// A runtime enforces the limit itself where it can. This catches what it does not count.
constexpr uint64_t kRuntimeAllowance = uint64_t{128} << 20;

HostReply Lose(std::unique_ptr<HostProcess>& host, Kind suspected) {
  HostProcess::Ending ending = std::exchange(host, nullptr)->Stop();
  return {ending.out_of_memory ? Kind::kOutOfMemory : suspected, std::move(ending.description)};
}

}  // namespace

Error ParseHostError(std::string_view json) {
  return Guarded("a host sent a damaged error", [&] { return Json::parse(json).get<Error>(); });
}

Result<HostReply> AwaitHost(std::unique_ptr<HostProcess>& host, const HostWatch& watch,
                            const Pulse& pulse) {
  // Time is counted in ticks that we were awake for, so neither a suspended machine nor a log
  // that is slow to drain is held against the record.
  Clock::duration waited{};
  Clock::duration on_row{};
  uint32_t row = watch.row_in_hand();
  for (;;) {
    const Clock::time_point start = Clock::now();
    const bool has_message = host->socket().WaitReadable(static_cast<int>(kWatchTick.count()));
    Result<protocol::Message> message = has_message
                                            ? protocol::Receive(host->socket())
                                            : Result<protocol::Message>(protocol::Message{});
    if (!message.ok()) return Lose(host, Kind::kCrashed);
    if (has_message && message->type == Type::kRefused) return ParseHostError(message->payload);
    if (has_message && message->type != Type::kLog)
      return HostReply{Kind::kAnswered, std::move(message->payload)};
    if (has_message && !watch.log_name.empty()) Log("[{}] {}", watch.log_name, message->payload);

    waited += std::min<Clock::duration>(Clock::now() - start, 2 * kWatchTick);
    if (waited < kWatchTick) continue;
    const uint32_t earlier_row = std::exchange(row, watch.row_in_hand());
    on_row = earlier_row == row ? on_row + waited : Clock::duration();
    waited = {};
    if (on_row > watch.time_limit) {
      // The host may have moved on between our look and the kill.
      HostReply reply = Lose(host, Kind::kTimedOut);
      if (row != watch.row_in_hand()) reply.kind = Kind::kCrashed;
      return reply;
    }
    if (host->PrivateMemory() > watch.memory_limit + kRuntimeAllowance)
      return Lose(host, Kind::kOutOfMemory);
    HR_TRY(pulse());
  }
}

Error ExplainSilence(const HostReply& reply, const HostWatch& watch, std::string_view when) {
  if (reply.kind == Kind::kTimedOut) {
    return Failed("the code ran past its time limit of {} s {}",
                  std::chrono::duration<double>(watch.time_limit).count(), when)
        .Hint("look for an endless loop, or raise the step's `{}`", watch.time_option);
  }
  if (reply.kind == Kind::kOutOfMemory) {
    return Failed("the code ran past its memory limit of {} MiB {}", watch.memory_limit >> 20, when)
        .Hint("look for something that grows without end, or raise the step's `memory_limit`");
  }
  return Failed("the code's process crashed {}: {}", when, reply.text);
}

}  // namespace headrace
