#include "steps/host_watch.h"

#include <algorithm>
#include <thread>

#include "core/json.h"
#include "core/log.h"
#include "core/secrets.h"

namespace headrace {
namespace {

using protocol::Type;
using Clock = std::chrono::steady_clock;
using Kind = HostReply::Kind;

/// A runtime enforces the limit itself where it can. This catches what it does not count.
constexpr uint64_t kRuntimeAllowance = uint64_t{128} << 20;

constexpr size_t kLongestMessage = 4096;
constexpr size_t kLongestStack = 16384;

void Shorten(std::string& text, size_t size) {
  if (text.size() <= size) return;
  // The first part of a secret would not be recognised later.
  text = MaskSecrets(text);
  if (text.size() <= size) return;
  while ((text[size] & 0xC0) == 0x80) --size;
  text.replace(size, std::string::npos, "...");
}

void LogPrinted(HostProcess& host, const HostWatch& watch, bool is_done) {
  for (const std::string& line : host.TakePrinted(is_done)) {
    if (!watch.log_name.empty()) Log("[{}] {}", watch.log_name, line);
  }
}

HostReply Lose(std::unique_ptr<HostProcess>& host, const HostWatch& watch, Kind suspected) {
  HostProcess::Ending ending = host->Stop();
  LogPrinted(*std::exchange(host, nullptr), watch, /*is_done=*/true);
  return {ending.out_of_memory ? Kind::kOutOfMemory : suspected, std::move(ending.description)};
}

}  // namespace

Error ParseHostError(std::string_view json) {
  Error error =
      Guarded("a host sent a damaged error", [&] { return Json::parse(json).get<Error>(); });
  Shorten(error.message, kLongestMessage);
  Shorten(error.stack, kLongestStack);
  return error;
}

Result<HostReply> AwaitHost(std::unique_ptr<HostProcess>& host, const HostWatch& watch,
                            const Pulse& pulse) {
  // Time is counted in ticks that we were awake for, so neither a suspended machine nor a log
  // that is slow to drain is held against the record.
  Clock::duration waited{};
  Clock::duration own_time{};
  Clock::duration& on_row = watch.time_so_far == nullptr ? own_time : *watch.time_so_far;
  uint32_t row = watch.row_in_hand();
  for (;;) {
    const Clock::time_point start = Clock::now();
    const bool has_message = host->Wait(kWatchTick);
    LogPrinted(*host, watch, /*is_done=*/has_message);
    Result<protocol::Message> message = has_message
                                            ? protocol::Receive(host->socket())
                                            : Result<protocol::Message>(protocol::Message{});
    if (!message.ok()) return Lose(host, watch, Kind::kCrashed);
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
      HostReply reply = Lose(host, watch, Kind::kTimedOut);
      if (row != watch.row_in_hand()) reply.kind = Kind::kCrashed;
      return reply;
    }
    if (host->PrivateMemory() > watch.memory_limit + kRuntimeAllowance)
      return Lose(host, watch, Kind::kOutOfMemory);
    HR_TRY(pulse());
    if (watch.time_so_far != nullptr) return HostReply{Kind::kBusy};
  }
}

Status WaitToRetry(uint64_t retries_so_far, const Pulse& pulse) {
  using std::chrono::milliseconds;
  constexpr milliseconds kFirstWait(100);
  constexpr milliseconds kLongestWait(10'000);
  milliseconds left =
      std::min(kFirstWait * (1 << std::min<uint64_t>(retries_so_far, 16)), kLongestWait);
  for (; left.count() > 0; left -= kWatchTick) {
    std::this_thread::sleep_for(kWatchTick);
    HR_TRY(pulse());
  }
  return {};
}

Error ExplainSilence(const HostReply& reply, const HostWatch& watch, std::string_view when) {
  if (reply.kind == Kind::kTimedOut) {
    return Failed("the code ran past its time limit of {} s {}",
                  std::chrono::duration<double>(watch.time_limit).count(), when)
        .Hint("look for an endless loop, or raise its `{}`", watch.time_option);
  }
  if (reply.kind == Kind::kOutOfMemory) {
    return Failed("the code ran past its memory limit of {} MiB {}", watch.memory_limit >> 20, when)
        .Hint("look for something that grows without end, or raise its `memory_limit`");
  }
  return Failed("the code's process crashed {}: {}", when, reply.text);
}

}  // namespace headrace
