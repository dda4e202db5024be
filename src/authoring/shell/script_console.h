#pragma once

#include <optional>
#include <string>

#include "authoring/trial.h"
#include "core/json.h"

namespace headrace::authoring {

/// Evaluates typed JavaScript beside a user's script, as Nashorn's `jjs` does. It has a host of its
/// own, so that nothing typed changes what the step does with a record.
class ScriptConsole {
 public:
  ScriptConsole(const Workshop& workshop, const std::atomic<bool>& interrupted)
      : workshop_(workshop), interrupted_(interrupted) {}

  /// From the next Evaluate on, the functions are those of this `javascript` step.
  void Use(Setting step, std::string entry);
  /// What the code prints, and then its value or its error.
  Result<std::string> Evaluate(std::string code);

 private:
  /// `module` is the user's, or empty if the code is not one.
  Status Start(const fs::path& module);
  Result<std::string> LoadCode();
  Result<Json> Ask(const std::string& code, const std::string& entry);

  const Workshop& workshop_;
  const std::atomic<bool>& interrupted_;
  Setting step_;
  std::string entry_;
  bool is_loaded_ = false;
  /// What the host was started with.
  std::string recipe_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace headrace::authoring
