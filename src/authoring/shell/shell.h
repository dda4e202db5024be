#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "authoring/project_files.h"
#include "authoring/shell/script_console.h"
#include "authoring/trial.h"

namespace headrace::authoring {

/// Takes what a person enters through their code. It knows nothing of terminals.
class Shell {
 public:
  using Output = std::function<void(std::string_view)>;

  /// `subject` may have no target yet. `output` gets text that is safe to show.
  Shell(const Workshop& workshop, Subject subject, Output output,
        const std::atomic<bool>& interrupted);

  /// Loads the subject's code, if it has any.
  Status Load();

  /// Whether more lines are to come, since a bracket is open.
  bool IsUnfinished(std::string_view entry) const;
  /// Returns whether to go on.
  bool Enter(std::string_view entry);

  bool HasCodeChanged() { return watch_.HasChanged(); }
  /// Loads the code again, and gives it the last records again if `repeats`.
  void Reload(bool repeats);

 private:
  Status Obey(std::string_view command, std::string_view argument);
  Status Interpret(std::string_view entry);
  Status Next(uint64_t count);
  Status Call(std::vector<std::string> records);
  void Show(const Outcome& outcome, bool shows_input) const;
  void Say(std::string_view text) const;
  void Report(const Status& status) const;

  const Workshop& workshop_;
  Subject subject_;
  Output output_;
  const std::atomic<bool>& interrupted_;
  FileWatch watch_;
  Result<Pipeline> pipeline_;
  /// Whether a line that is no record is JavaScript, rather than a record of plain text.
  bool speaks_javascript_ = true;
  ScriptConsole console_;

  std::vector<std::string> last_records_;
  std::vector<std::string> source_records_;
  size_t next_record_ = 0;
};

}  // namespace headrace::authoring
