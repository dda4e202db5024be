#include "steps/host_worker.h"

#include <algorithm>
#include <thread>

#include "core/log.h"

namespace headrace {
namespace {

using protocol::Entry;
using protocol::Type;
using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr milliseconds kTick(20);
constexpr milliseconds kFirstRetryWait(100);
constexpr milliseconds kLongestRetryWait(10'000);
/// A runtime enforces the limit itself where it can. This catches what it does not count.
constexpr uint64_t kRuntimeAllowance = uint64_t{128} << 20;

Error ParseError(std::string_view json) {
  return Guarded("a host sent a damaged error", [&] { return Json::parse(json).get<Error>(); });
}

Status Wait(milliseconds time, const Pulse& pulse) {
  for (; time.count() > 0; time -= kTick) {
    std::this_thread::sleep_for(kTick);
    HR_TRY(pulse());
  }
  return {};
}

}  // namespace

Result<Json> HostWorker::Load(bool show_logs) {
  HR_ASSIGN(host_, HostProcess::Start(setup_->program));
  is_used_ = false;
  // If the host has died already, Await says how.
  std::ignore = protocol::Send(host_->socket(), Type::kLoad, Dump(setup_->settings));
  HR_ASSIGN(const Reply reply, Await(setup_->load_timeout, show_logs, [] { return Status(); }));
  if (reply.kind == Reply::Kind::kAnswered) return Json::parse(reply.text, nullptr, false);
  Error error = Explain(reply, "while loading", "load_timeout", setup_->load_timeout);
  if (reply.kind != Reply::Kind::kCrashed) error.kind = Error::Kind::kUsage;
  return std::move(error).At({setup_->name});
}

Status HostWorker::Process(const Records& records, StepOutput& output, const Pulse& pulse) {
  const Messages& input = records.messages;
  const auto rows = static_cast<uint32_t>(input.size());
  if (rows == 0) return {};
  if (!control_) {
    HR_ASSIGN(control_, SharedBuffer::Acquire());
  }
  HR_ASSIGN(output.records.messages.buffer, SharedBuffer::Acquire());
  HR_TRY(control_->Reserve(protocol::ControlBytes(rows, rows)));
  std::ranges::copy(input.slices, protocol::SlicesOf(*control_));
  protocol::Control& control = protocol::ControlOf(*control_);
  control.entries = collected_ = 0;
  output.records.messages.slices.reserve(rows);
  output.parents.reserve(rows);

  uint32_t troubled_row = rows;
  uint64_t retries = 0;
  bool had_fresh_host = false;
  while (output.done < rows) {
    if (!host_) HR_TRY(Load(/*show_logs=*/false));
    const uint32_t first = control.row = output.done;
    // If the host has died, Await says how.
    std::ignore = SendRun(input, output);
    const Result<Reply> reply = Await(setup_->timeout, /*show_logs=*/true, pulse);
    if (!reply.ok()) host_.reset();
    HR_TRY(reply);
    std::optional<Error> failure;
    HR_TRY(Collect(rows, output, failure));
    is_used_ = is_used_ || output.done > first;
    if (output.done == rows) break;

    if (std::exchange(troubled_row, output.done) != output.done) {
      retries = 0;
      had_fresh_host = false;
    }
    if (reply->kind == Reply::Kind::kAnswered) {
      if (!failure) return Failed("the host of {} stopped in the middle of a batch", setup_->name);
      if (retries < setup_->retries) {
        HR_TRY(Wait(
            std::min(kFirstRetryWait * (1 << std::min<uint64_t>(retries++, 16)), kLongestRetryWait),
            pulse));
        continue;
      }
      failure->message += fmt::format(" (tried {} times)", retries + 1);
    } else {
      if (setup_->serial)
        Log("warning: {} is restarting, and its globals start afresh", setup_->name);
      // A kill from outside, or memory that earlier records used up, is not this record's fault.
      const bool may_be_innocent = reply->kind == Reply::Kind::kCrashed ||
                                   (reply->kind == Reply::Kind::kOutOfMemory && is_used_);
      if (may_be_innocent && !std::exchange(had_fresh_host, true)) continue;
      failure = Explain(*reply, "on this record", "timeout", setup_->timeout);
    }
    output.failures.push_back({output.done++, std::move(*failure)});
    HR_TRY(pulse());
  }
  return {};
}

Status HostWorker::SendRun(const Messages& input, const StepOutput& output) {
  HR_TRY(host_->Share(*input.buffer));
  HR_TRY(host_->Share(*output.records.messages.buffer));
  HR_TRY(host_->Share(*control_));
  const protocol::Run run{input.buffer->id(), output.records.messages.buffer->id(), control_->id(),
                          static_cast<uint32_t>(input.size())};
  return protocol::Send(host_->socket(), Type::kRun, protocol::BytesOf(run));
}

/// Takes the entries of finished rows, and forgets the others. The host is idle or dead.
Status HostWorker::Collect(uint32_t rows, StepOutput& output, std::optional<Error>& retry) {
  protocol::Control& control = protocol::ControlOf(*control_);
  const uint32_t done = control.row;
  const uint32_t count = control.entries;
  HR_ASSIGN(const size_t control_bytes, control_->Refresh());
  HR_ASSIGN(const size_t data_bytes, output.records.messages.buffer->Refresh());
  const auto damaged = [&] {
    return Failed("the host of {} has damaged its shared memory", setup_->name);
  };
  if (done > rows || done < output.done || protocol::ControlBytes(rows, count) > control_bytes)
    return damaged();

  const Entry* entries = protocol::EntriesOf(*control_, rows);
  for (; collected_ < count; ++collected_) {
    const Entry entry = entries[collected_];
    if (entry.row >= done && entry.kind != Entry::Kind::kRetry) break;
    if (entry.row < output.done ||
        size_t{entry.slice.offset} + entry.slice.size + SharedBuffer::kPadding > data_bytes)
      return damaged();
    output.done = entry.row;
    if (entry.kind == Entry::Kind::kMessage) {
      output.records.messages.slices.push_back(entry.slice);
      output.parents.push_back(entry.row);
      continue;
    }
    const char* text = output.records.messages.buffer->data() + entry.slice.offset;
    Error error = ParseError({text, entry.slice.size});
    if (entry.kind == Entry::Kind::kRetry) {
      retry = std::move(error);
      break;
    }
    output.failures.push_back({entry.row, std::move(error)});
  }
  control.entries = collected_;
  output.done = done;
  return {};
}

Result<HostWorker::Reply> HostWorker::Await(milliseconds limit, bool show_logs,
                                            const Pulse& pulse) {
  // Time is counted in ticks that we were awake for, so neither a suspended machine nor a log
  // that is slow to drain is held against the record.
  Clock::duration waited{};
  Clock::duration on_row{};
  uint32_t row = RowInHand();
  for (;;) {
    const Clock::time_point start = Clock::now();
    const bool has_message = host_->socket().WaitReadable(static_cast<int>(kTick.count()));
    Result<protocol::Message> message = has_message
                                            ? protocol::Receive(host_->socket())
                                            : Result<protocol::Message>(protocol::Message{});
    if (!message.ok()) return Lose(Reply::Kind::kCrashed);
    if (has_message && message->type == Type::kRefused) return ParseError(message->payload);
    if (has_message && message->type != Type::kLog)
      return Reply{Reply::Kind::kAnswered, std::move(message->payload)};
    if (has_message && show_logs) Log("[{}] {}", setup_->name, message->payload);

    waited += std::min<Clock::duration>(Clock::now() - start, 2 * kTick);
    if (waited < kTick) continue;
    on_row = std::exchange(row, RowInHand()) == RowInHand() ? on_row + waited : Clock::duration();
    waited = {};
    if (on_row > limit) {
      // The host may have moved on between our look and the kill.
      Reply reply = Lose(Reply::Kind::kTimedOut);
      if (row != RowInHand()) reply.kind = Reply::Kind::kCrashed;
      return reply;
    }
    if (host_->PrivateMemory() > setup_->memory_limit + kRuntimeAllowance)
      return Lose(Reply::Kind::kOutOfMemory);
    HR_TRY(pulse());
  }
}

HostWorker::Reply HostWorker::Lose(Reply::Kind suspected) {
  HostProcess::Ending ending = std::exchange(host_, nullptr)->Stop();
  return {ending.out_of_memory ? Reply::Kind::kOutOfMemory : suspected,
          std::move(ending.description)};
}

Error HostWorker::Explain(const Reply& reply, std::string_view when, std::string_view time_option,
                          milliseconds limit) const {
  if (reply.kind == Reply::Kind::kTimedOut) {
    return Failed("the code ran past its time limit of {} s {}",
                  std::chrono::duration<double>(limit).count(), when)
        .Hint("look for an endless loop, or raise the step's `{}`", time_option);
  }
  if (reply.kind == Reply::Kind::kOutOfMemory) {
    return Failed("the code ran past its memory limit of {} MiB {}", setup_->memory_limit >> 20,
                  when)
        .Hint("look for something that grows without end, or raise the step's `memory_limit`");
  }
  return Failed("the code's process crashed {}: {}", when, reply.text);
}

}  // namespace headrace
