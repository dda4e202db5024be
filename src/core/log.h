#pragma once

#include <fmt/format.h>

#include <string_view>

namespace headrace {

/// Writes a line to standard error, above the status line if there is one. Thread-safe.
void LogLine(std::string_view line);

template <typename... Args>
void Log(fmt::format_string<Args...> text, Args&&... args) {
  LogLine(fmt::format(text, std::forward<Args>(args)...));
}

/// While one that `is_muted` exists, its thread logs nothing.
class MutedLog {
 public:
  explicit MutedLog(bool is_muted);
  MutedLog(const MutedLog&) = delete;
  MutedLog& operator=(const MutedLog&) = delete;
  ~MutedLog();

 private:
  bool was_muted_;
};

/// Replaces the line at the foot of the terminal. Empty text removes it.
void ShowStatusLine(std::string_view line);

}  // namespace headrace
