#include "core/log.h"

#include <cstdio>
#include <mutex>
#include <string>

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

}  // namespace

void LogLine(std::string_view line) {
  Terminal& terminal = TheTerminal();
  const std::scoped_lock lock(terminal.mutex);
  terminal.Redraw(Printable(line) + "\n", terminal.status);
}

void ShowStatusLine(std::string_view line) {
  Terminal& terminal = TheTerminal();
  const std::scoped_lock lock(terminal.mutex);
  terminal.Redraw("", line);
}

}  // namespace headrace
