#include "connectors/files/commit_journal.h"

#include <fcntl.h>

#include "core/checkpoint_json.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kLinesBeforeCompacting = 256;

}  // namespace

Result<JournalEntry> JournalEntry::Parse(std::string_view line) {
  return Guarded("damaged commit", [&]() -> Result<JournalEntry> {
    const Json entry = Json::parse(line);
    if (entry.at("version") > kFormatVersion) return Failed("written by a newer Headrace");
    return JournalEntry{
        .commit = {.id = entry.at("commit"),
                   .moves = entry.at("moves"),
                   .dead_letters = entry.at("dead_letters")},
        .restarts = entry.at("restarts"),
        .added = entry.at("added"),
        .removed = entry.at("removed"),
    };
  });
}

std::string JournalEntry::ToLine() const {
  return Json{{"version", kFormatVersion},
              {"commit", commit.id},
              {"dead_letters", commit.dead_letters},
              {"restarts", restarts},
              {"added", added},
              {"removed", removed},
              {"moves", commit.moves}}
             .dump() +
         "\n";
}

Status CommitJournal::Open(const fs::path& path) {
  path_ = path;
  HR_ASSIGN(file_, File::Open(path, O_RDWR | O_CREAT | O_APPEND));
  HR_TRY(SyncFolder(path.parent_path()));
  HR_ASSIGN(const std::string content, file_.ReadAll());
  size_t lines = 0;
  size_t start = 0;
  for (size_t end = 0; (end = content.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::string_view line = std::string_view(content).substr(start, end - start);
    // After a power loss, blocks of the last line that were never written read as zeros.
    if (end + 1 == content.size() && line.find('\0') != std::string_view::npos) break;
    const Result<JournalEntry> entry = JournalEntry::Parse(line);
    const Status applied = entry.ok() ? Apply(*entry) : entry.status();
    ++lines;
    if (!applied.ok()) return Error(applied.error()).At({file_.name(), static_cast<int>(lines)});
  }
  if (start < content.size()) HR_TRY(file_.Truncate(start));
  // A run can have died between writing its line and syncing it.
  HR_TRY(file_.Sync());
  return lines > kLinesBeforeCompacting ? Compact() : Status();
}

Status CommitJournal::Apply(const JournalEntry& entry) {
  if (entry.restarts) checkpoint_.clear();
  HR_TRY(Advance(checkpoint_, entry.commit.moves));
  last_ = entry;
  return {};
}

Status CommitJournal::Append(const JournalEntry& entry) {
  HR_TRY(Apply(entry));
  HR_TRY(file_.Write(entry.ToLine()));
  return file_.Sync();
}

Status CommitJournal::Compact() {
  JournalEntry all = last_;
  all.restarts = true;
  for (const auto& [split, position] : checkpoint_) all.commit.moves[split] = {{}, position};
  const fs::path draft = path_.native() + ".new";
  HR_ASSIGN(file_, File::Open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND));
  HR_TRY(file_.Write(all.ToLine()));
  HR_TRY(file_.Sync());
  if (rename(draft.c_str(), path_.c_str()) != 0) return SystemError("write", DisplayPath(path_));
  file_.set_name(DisplayPath(path_));
  return SyncFolder(path_.parent_path());
}

}  // namespace headrace
