#include "authoring/shell/line_editor.h"

#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cwchar>
#include <tuple>

namespace headrace::authoring {
namespace {

constexpr int kHistoryEntries = 1000;
constexpr int kChoreMilliseconds = 200;

class Libedit final : public LineEditor {
 public:
  explicit Libedit(std::filesystem::path history_file) : history_file_(std::move(history_file)) {
    // Records are UTF-8 whatever the environment says, and libedit drops what it cannot decode.
    std::ignore = std::setlocale(LC_CTYPE, "C.UTF-8");
    editor_ = el_init("headrace", stdin, stdout, stderr);
    history_ = history_init();
    history(history_, &event_, H_SETSIZE, kHistoryEntries);
    history(history_, &event_, H_SETUNIQUE, 1);
    if (!history_file_.empty()) history(history_, &event_, H_LOAD, history_file_.c_str());
    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_EDITOR, "emacs");
    el_set(editor_, EL_HIST, history, history_);
    el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return Of(editor).prompt_.data(); });
    el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor_, EL_BIND, "^I", "ed-insert", nullptr);
    el_set(editor_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
    el_wset(
        editor_, EL_GETCFN,
        +[](EditLine* editor, wchar_t* into) { return Of(editor).ReadCharacter(into); });
  }
  Libedit(const Libedit&) = delete;
  Libedit& operator=(const Libedit&) = delete;
  ~Libedit() override {
    el_end(editor_);
    history_end(history_);
  }

  Line Read(const std::string& prompt, const Chore& chore) override {
    prompt_ = prompt;
    chore_ = &chore;
    was_cancelled_ = false;
    el_resize(editor_);
    // libedit shows the prompt before it does this, and a Control-D in between would be lost.
    el_set(editor_, EL_PREP_TERM, 1);
    int length = 0;
    if (const char* text = el_gets(editor_, &length); text != nullptr && !was_cancelled_) {
      Line line{Line::Kind::kText, text};
      if (line.text.ends_with('\n')) line.text.pop_back();
      return line;
    }
    Put("\n");
    return {was_cancelled_ ? Line::Kind::kCancelled : Line::Kind::kEnd};
  }

  void Remember(const std::string& entry) override {
    history(history_, &event_, H_ENTER, entry.c_str());
    // libedit creates the file for its owner alone.
    if (!history_file_.empty()) history(history_, &event_, H_SAVE, history_file_.c_str());
  }

 private:
  static Libedit& Of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<Libedit*>(self);
  }

  static void Put(const char* text) {
    std::ignore = std::fputs(text, stdout);
    std::ignore = std::fflush(stdout);
  }

  /// 1 for a character, 0 at the end and -1 on a failure, as libedit expects.
  int ReadCharacter(wchar_t* into) {
    std::mbstate_t state{};
    for (;;) {
      pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
      const int ready = poll(&input, 1, kChoreMilliseconds);
      if (ready < 0) {
        was_cancelled_ = errno == EINTR;
        return -1;
      }
      if (ready == 0) {
        if (chore_->is_due()) RunChore();
        continue;
      }
      char byte = 0;
      if (read(STDIN_FILENO, &byte, 1) != 1) return 0;
      const size_t used = std::mbrtowc(into, &byte, 1, &state);
      if (used <= 1) return 1;
      if (used == static_cast<size_t>(-1)) state = {};
    }
  }

  void RunChore() {
    Put("\n");
    chore_->run();
    el_set(editor_, EL_REFRESH);
  }

  std::filesystem::path history_file_;
  EditLine* editor_;
  History* history_;
  HistEvent event_{};
  std::string prompt_;
  const Chore* chore_ = nullptr;
  bool was_cancelled_ = false;
};

std::unique_ptr<LineEditor> Open(const std::filesystem::path& history) {
  return std::make_unique<Libedit>(history);
}

}  // namespace
}  // namespace headrace::authoring

extern "C" const headrace::authoring::TerminalModule* HeadraceTerminalModule() {
  static const headrace::authoring::TerminalModule kModule{headrace::authoring::Open};
  return &kModule;
}
