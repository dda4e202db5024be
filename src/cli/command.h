#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "core/json.h"
#include "core/status.h"

namespace headrace {

enum class ExitStatus : uint8_t { kSuccess = 0, kFailed = 1, kBadUsage = 2, kDeadLetters = 3 };

/// What the command line asked for. Parsing sets it.
using Action = std::function<Result<ExitStatus>()>;

void AddRunCommand(CLI::App& app, Action& action);
void AddNewCommand(CLI::App& app, Action& action);
void AddShellCommand(CLI::App& app, Action& action);
void AddTestCommand(CLI::App& app, Action& action);
void AddDiffCommand(CLI::App& app, Action& action);
void AddCheckCommand(CLI::App& app, Action& action);
void AddDeadLettersCommand(CLI::App& app, Action& action);
void AddSchemaCommand(CLI::App& app, Action& action);
void AddTableCommand(CLI::App& app, Action& action);
void AddOptionsCommand(CLI::App& app, Action& action);

/// Has `command` set `action` to `body` when it is the one chosen.
inline void OnChosen(CLI::App& command, Action& action, Action body) {
  command.callback([&action, body = std::move(body)] { action = body; });
}

/// Writes data, as opposed to logs, to standard output.
Status Print(std::string_view text);
/// As one line, with nothing in it that a terminal would obey.
Status PrintJson(const Json& object);

}  // namespace headrace
