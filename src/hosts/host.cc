#include "hosts/host.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <thread>

#include "core/limits.h"
#include "hosts/confinement.h"

namespace headrace {
namespace {

using protocol::Entry;
using protocol::Type;

const File& Socket() {
  static const File kSocket(protocol::kSocketFd, "the engine");
  return kSocket;
}

/// Ends the process, and any that it has started, even if user code is in an endless loop.
void ExitWithEngine() {
  pollfd closed{protocol::kSocketFd, POLLRDHUP, 0};
  while (poll(&closed, 1, -1) <= 0) {
  }
  kill(0, SIGKILL);
  _exit(0);
}

class Session {
 public:
  explicit Session(Language& language) : language_(language) {}

  Status Serve() {
    for (;;) {
      language_.SetIdle(true);
      HR_ASSIGN(protocol::Message message, protocol::Receive(Socket()));
      language_.SetIdle(false);
      if (message.type == Type::kLoad) {
        HR_TRY(Load(Json::parse(message.payload)));
      } else if (message.type == Type::kFile) {
        HR_TRY(files_.Add(message.payload, std::move(message.attached)));
      } else if (message.type == Type::kJob) {
        HR_TRY(Work(Json::parse(message.payload)));
      } else if (message.type == Type::kBuffer) {
        const auto id = As<uint32_t>(message);
        HR_ASSIGN(buffers_[id], SharedBuffer::Map(std::move(message.attached), id));
      } else {
        HR_TRY(Run(As<protocol::Run>(message),
                   std::string_view(message.payload).substr(sizeof(protocol::Run))));
        HR_TRY(protocol::Send(Socket(), Type::kDone, language_.Types()));
      }
    }
  }

 private:
  template <typename Plain>
  static Plain As(const protocol::Message& message) {
    Plain value{};
    std::memcpy(&value, message.payload.data(), std::min(sizeof value, message.payload.size()));
    return value;
  }

  Status Load(const Json& settings) {
    if (language_.is_open() && settings.contains("hidden"))
      HR_TRY(ConfineFromEngine(settings["hidden"]));
    std::thread(ExitWithEngine).detach();
    HR_ASSIGN(const Json loaded, language_.Load(settings));
    return protocol::Send(Socket(), Type::kLoaded, Dump(loaded));
  }

  Status Work(Json request) {
    Job job(std::move(request), files_, Socket());
    return job.Finish(language_.Work(job));
  }

  Status Run(const protocol::Run& run, std::string_view provenance) {
    const char* input = buffers_.at(run.input)->data();
    SharedBuffer& data = *buffers_.at(run.output);
    SharedBuffer& control = *buffers_.at(run.control);
    HR_TRY(data.Refresh());
    HR_TRY(control.Refresh());
    const Slice* slices = protocol::SlicesOf(control);
    std::atomic<uint32_t>& in_hand = protocol::ControlOf(control).row;
    RecordOutput output(data, control, run.rows, provenance);
    for (uint32_t row = in_hand; row < run.rows; in_hand.store(++row, std::memory_order_release)) {
      output.StartRow(row);
      language_.Call({input + slices[row].offset, slices[row].size}, slices[row].is_json, output);
      HR_TRY(output.status());
      if (output.wants_retry()) break;
    }
    return {};
  }

  Language& language_;
  std::map<uint32_t, std::unique_ptr<SharedBuffer>> buffers_;
  JobFiles files_;
};

}  // namespace

RecordOutput::RecordOutput(SharedBuffer& data, SharedBuffer& control, uint32_t rows,
                           std::string_view provenance)
    : data_(data), control_(control), rows_(rows), provenance_(provenance) {
  if (const uint32_t entries = protocol::ControlOf(control).entries; entries > 0) {
    const Slice last = protocol::EntriesOf(control, rows)[entries - 1].slice;
    used_ = size_t{last.offset} + last.size + 1;
  }
}

Origin RecordOutput::origin() const {
  Origin origin;
  if (!provenance_.empty())
    provenance_.copy(reinterpret_cast<char*>(&origin), sizeof origin, row_ * sizeof origin);
  return origin;
}

std::string_view RecordOutput::split_name() const {
  return provenance_.substr(std::min(rows_ * sizeof(Origin), provenance_.size()));
}

void RecordOutput::StartRow(uint32_t row) {
  row_ = row;
  row_entries_ = protocol::ControlOf(control_).entries;
  row_start_ = used_;
  row_failed_ = false;
}

char* RecordOutput::Reserve(size_t bytes) {
  if (row_failed_) return nullptr;
  if (Status reserved = data_.Reserve(used_ + bytes + 1); !reserved.ok()) {
    status_ = std::move(reserved);
    return nullptr;
  }
  return data_.data() + used_;
}

void RecordOutput::Emit(size_t size, bool is_json) {
  constexpr size_t kMaxBytesFromOneRecord = size_t{1} << 30;
  if (size > kMaxRecordBytes) {
    Fail(RecordTooLarge(size));
  } else if (used_ + size - row_start_ > kMaxBytesFromOneRecord) {
    Fail(Failed("the outputs of this record are over the limit of 1 GiB"));
  } else {
    Add(Entry::Kind::kMessage, size, is_json);
  }
}

void RecordOutput::Emit(std::string_view text, bool is_json) {
  if (char* out = Reserve(text.size())) Emit(text.copy(out, text.size()), is_json);
}

void RecordOutput::Add(Entry::Kind kind, size_t size, bool is_json) {
  uint32_t& entries = protocol::ControlOf(control_).entries;
  if (Status reserved = control_.Reserve(protocol::ControlBytes(rows_, entries + 1));
      !reserved.ok()) {
    status_ = std::move(reserved);
    return;
  }
  data_.data()[used_ + size] = '\n';
  protocol::EntriesOf(control_, rows_)[entries] = {row_, kind, MakeSlice(used_, size, is_json)};
  // A kill must not find an entry counted before it is written.
  std::atomic_signal_fence(std::memory_order_release);
  ++entries;
  used_ += size + 1;
}

void RecordOutput::Replace(Entry::Kind kind, const Error& error) {
  protocol::ControlOf(control_).entries = row_entries_;
  used_ = row_start_;
  row_failed_ = false;
  failure_ = error;
  const std::string text = Dump(error);
  if (char* out = Reserve(text.size())) Add(kind, text.copy(out, text.size()), false);
  row_failed_ = true;
  wants_retry_ = kind == Entry::Kind::kRetry;
}

void ServeEngine(Language& language) {
  // A program that the code starts must not keep the socket open after a crash.
  fcntl(protocol::kSocketFd, F_SETFD, FD_CLOEXEC);
  const Status failure = Session(language).Serve();
  std::ignore = protocol::Send(Socket(), Type::kRefused, Dump(failure.error()));
  _exit(1);
}

void LogFromCode(std::string_view line) {
  std::ignore = protocol::Send(Socket(), Type::kLog, line);
}

}  // namespace headrace
