#include "authoring/shell/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "authoring/shell/line_editor.h"
#include "core/module.h"
#include "core/secrets.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

using Kind = LineEditor::Line::Kind;

class PipeReader final : public LineEditor {
 public:
  Line Read(const std::string& /*prompt*/, const Chore& /*chore*/) override {
    Line line{Kind::kText};
    return std::getline(std::cin, line.text) ? line : Line{Kind::kEnd};
  }
  void Remember(const std::string& /*entry*/) override {}
};

/// Empty if there is nowhere to keep it.
fs::path HistoryFile() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  fs::path folder = state == nullptr ? "" : state;
  if (folder.empty() && home != nullptr) folder = fs::path(home) / ".local/state";
  if (!folder.is_absolute() || !CreateFolders(folder / "headrace", 0700).ok()) return {};
  return folder / "headrace/shell-history";
}

Result<std::unique_ptr<LineEditor>> OpenEditor() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
    return std::make_unique<PipeReader>();
  HR_ASSIGN(const TerminalModule* module,
            LoadModule<TerminalModule>("terminal", "HeadraceTerminalModule"));
  return module->open(HistoryFile());
}

}  // namespace

Status Converse(Shell& shell, std::atomic<bool>& interrupted) {
  HR_ASSIGN(const std::unique_ptr<LineEditor> editor, OpenEditor());
  const LineEditor::Chore reload{[&] { return shell.HasCodeChanged(); },
                                 [&] {
                                   interrupted = false;
                                   shell.Reload(/*repeats=*/true);
                                 }};
  for (std::string entry;;) {
    const LineEditor::Line line = editor->Read(entry.empty() ? "headrace> " : "      ... ", reload);
    interrupted = false;
    if (line.kind == Kind::kCancelled) {
      entry.clear();
      continue;
    }
    entry += line.text + "\n";
    // An empty line ends an entry whose brackets will never close.
    if (!Trim(line.text).empty() && shell.IsUnfinished(entry)) continue;
    std::string remembered = MaskSecrets(Trim(entry));
    std::ranges::replace(remembered, '\n', ' ');
    if (!remembered.empty()) editor->Remember(remembered);
    if (!shell.Enter(std::exchange(entry, "")) || line.kind == Kind::kEnd) return {};
  }
}

}  // namespace headrace::authoring
