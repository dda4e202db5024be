#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace headrace::authoring {

/// Reads what a person types at a terminal.
class LineEditor {
 public:
  struct Line {
    enum class Kind : uint8_t { kText, kCancelled, kEnd };

    Kind kind;
    std::string text{};
  };

  /// Work that can come up while the person has not finished a line.
  struct Chore {
    std::function<bool()> is_due;
    /// May print. The line is drawn again afterwards.
    std::function<void()> run;
  };

  virtual ~LineEditor() = default;

  /// A signal cancels the line.
  virtual Line Read(const std::string& prompt, const Chore& chore) = 0;
  virtual void Remember(const std::string& entry) = 0;
};

/// A module, so that no other command waits for the terminal's libraries to load.
struct TerminalModule {
  /// `history` is a file, or empty for none.
  std::unique_ptr<LineEditor> (*open)(const std::filesystem::path& history);
};

}  // namespace headrace::authoring
