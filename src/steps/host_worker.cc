#include "steps/host_worker.h"

#include <algorithm>

#include "core/log.h"
#include "steps/host_watch.h"

namespace headrace {
namespace {

using protocol::Entry;
using protocol::Type;

}  // namespace

void HostWorker::SetOrigins(const std::string& split_name, std::span<const Origin> origins) {
  provenance_.assign(reinterpret_cast<const char*>(origins.data()), origins.size_bytes());
  provenance_ += split_name;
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

  HostWatch watch = code_->Watch();
  watch.row_in_hand = [&] { return control.row.load(); };
  uint32_t troubled_row = rows;
  uint64_t retries = 0;
  bool had_fresh_host = false;
  while (output.done < rows) {
    HR_TRY(host_.Ready());
    const uint32_t first = control.row = output.done;
    // If the host has died, AwaitHost says how.
    std::ignore = SendRun(input, output);
    HR_ASSIGN(const HostReply reply, host_.Await(watch, pulse));
    std::optional<Error> failure;
    HR_TRY(Collect(rows, output, failure));
    if (reply.kind == HostReply::Kind::kAnswered && !reply.text.empty())
      output.records.messages.types = std::make_shared<const std::string>(reply.text);
    const bool was_used = is_used_ || output.done > first;
    is_used_ = was_used && reply.kind == HostReply::Kind::kAnswered;
    if (output.done == rows) break;

    if (std::exchange(troubled_row, output.done) != output.done) {
      retries = 0;
      had_fresh_host = false;
    }
    if (reply.kind == HostReply::Kind::kAnswered) {
      if (!failure) return Failed("the host of {} stopped in the middle of a batch", code_->name());
      if (retries < code_->setup().retries) {
        HR_TRY(WaitToRetry(retries++, pulse));
        continue;
      }
      failure->message += fmt::format(" (tried {} times)", retries + 1);
    } else {
      if (code_->Says("serial"))
        Log("warning: {} is restarting, and its globals start afresh", code_->name());
      // A kill from outside, or memory that earlier records used up, is not this record's fault.
      const bool may_be_innocent = reply.kind == HostReply::Kind::kCrashed ||
                                   (reply.kind == HostReply::Kind::kOutOfMemory && was_used);
      if (may_be_innocent && !std::exchange(had_fresh_host, true)) continue;
      failure = ExplainSilence(reply, watch, "on this record");
    }
    output.failures.push_back({output.done++, std::move(*failure)});
    HR_TRY(pulse());
  }
  return {};
}

Status HostWorker::SendRun(const Messages& input, const StepOutput& output) {
  HR_TRY(host_.process().Share(*input.buffer));
  HR_TRY(host_.process().Share(*output.records.messages.buffer));
  HR_TRY(host_.process().Share(*control_));
  const protocol::Run run{input.buffer->id(), output.records.messages.buffer->id(), control_->id(),
                          static_cast<uint32_t>(input.size())};
  return protocol::Send(host_.process().socket(), Type::kRun,
                        std::string(protocol::BytesOf(run)) + provenance_);
}

/// Takes the entries of finished rows, and forgets the others. The host is idle or dead.
Status HostWorker::Collect(uint32_t rows, StepOutput& output, std::optional<Error>& retry) {
  protocol::Control& control = protocol::ControlOf(*control_);
  const uint32_t done = control.row;
  const uint32_t count = control.entries;
  HR_ASSIGN(const size_t control_bytes, control_->Refresh());
  HR_ASSIGN(const size_t data_bytes, output.records.messages.buffer->Refresh());
  const auto damaged = [&] {
    return Failed("the host of {} has damaged its shared memory", code_->name());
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
    Error error = ParseHostError({text, entry.slice.size});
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

}  // namespace headrace
