#include "core/log.h"

#include <cstdio>
#include <mutex>
#include <string>

#include "core/secrets.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

struct Terminal {
  std::mutex mutex;
  std::string status;

  void Redraw(std::string_view above, std::string_view new_status) {
    const std::string text =
        fmt::format("{}{}{}", status.empty() ? "" : kEraseLine, above, new_status);
    status = std::string(new_status);
    std::ignore = std::fwrite(text.data(), 1, text.size(), stderr);
  }
};

Terminal& TheTerminal() {
  static Terminal terminal;
  return terminal;
}

thread_local bool thread_is_muted = false;

}  // namespace

MutedLog::MutedLog(bool is_muted) : was_muted_(std::exchange(thread_is_muted, is_muted)) {}
MutedLog::~MutedLog() { thread_is_muted = was_muted_; }

void LogLine(std::string_view line) {
  if (thread_is_muted) return;
  Terminal& terminal = TheTerminal();
  const std::scoped_lock lock(terminal.mutex);
  terminal.Redraw(Printable(MaskSecrets(line)) + "\n", terminal.status);
}

void ShowStatusLine(std::string_view line) {
  Terminal& terminal = TheTerminal();
  const std::scoped_lock lock(terminal.mutex);
  terminal.Redraw("", MaskSecrets(line));
}

}  // namespace headrace
