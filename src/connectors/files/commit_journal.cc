#include "connectors/files/commit_journal.h"

#include <fcntl.h>

#include <ranges>

#include "core/checkpoint_json.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kLinesBeforeCompacting = 256;
constexpr size_t kObjectsBeforeCompacting = 32;

/// One file that grows. The lock on it cannot pass to another while its holder lives.
class FileJournal final : public CommitJournal {
 public:
  FileJournal(Store& store, std::string path) : store_(store), path_(std::move(path)) {}

 private:
  /// Drops a last line that a crash cut short.
  Status Load() override {
    HR_TRY(OpenFile());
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
    if (lines <= kLinesBeforeCompacting) return {};
    HR_TRY(store_.Write(path_, Summary().ToLine()));
    return OpenFile();
  }

  Status OpenFile() {
    const fs::path path = fs::path(store_.uri()) / path_;
    HR_ASSIGN(file_, File::Open(path, O_RDWR | O_CREAT | O_APPEND));
    return SyncFolder(path.parent_path());
  }

  Status StoreLast() override {
    HR_TRY(file_.Write(last().ToLine()));
    return file_.Sync();
  }

  Store& store_;
  std::string path_;
  File file_;
};

/// One numbered object for each entry, so that of two writers only one can make the next.
class ObjectJournal final : public CommitJournal {
 public:
  ObjectJournal(Store& store, const std::string& folder, Lease& lease)
      : store_(store), folder_(folder + '/'), lease_(lease) {}

  Status Fence() override {
    JournalEntry nothing{last().commit};
    nothing.commit.moves.clear();
    nothing.partition_by = last().partition_by;
    return Append(nothing);
  }

 private:
  Status Load() override {
    HR_ASSIGN(const std::vector<StoredEntry> objects, store_.List(folder_, {}));
    for (const StoredEntry& object : objects) paths_.push_back(object.path);
    if (!paths_.empty()) number_ = ParseCount(paths_.back().substr(folder_.size())).value_or(0);
    std::vector<JournalEntry> entries;
    for (uint64_t number = number_; number > 0 && (entries.empty() || !entries.back().restarts);
         --number) {
      HR_ASSIGN(const std::optional<std::string> text, store_.Read(PathOf(number)));
      Result<JournalEntry> entry = text ? JournalEntry::Parse(text->substr(0, text->find('\n')))
                                        : Failed("this commit is missing");
      if (!entry.ok()) return Error(entry.error()).At({store_.uri() + '/' + PathOf(number)});
      entries.push_back(std::move(*entry));
    }
    for (const JournalEntry& entry : std::views::reverse(entries)) HR_TRY(Apply(entry));
    return {};
  }

  Status StoreLast() override {
    const bool compacts = paths_.size() >= kObjectsBeforeCompacting;
    const std::string path = PathOf(++number_);
    HR_TRY(lease_.Confirm());
    // The id keeps two writers' fences from being the same bytes.
    HR_ASSIGN(const bool is_ours,
              store_.CreateIfAbsent(path, (compacts ? Summary() : last()).ToLine() + UniqueId()));
    if (!is_ours)
      return Failed("another run of this pipeline has written to {} since this one began",
                    store_.uri());
    // The number would also be free if a successor had come and compacted it away.
    HR_TRY(lease_.Confirm());
    if (compacts) {
      for (const std::string& earlier : std::exchange(paths_, {})) HR_TRY(store_.Remove(earlier));
    }
    paths_.push_back(path);
    return {};
  }

  std::string PathOf(uint64_t number) const { return fmt::format("{}{:020}", folder_, number); }

  Store& store_;
  std::string folder_;
  Lease& lease_;
  std::vector<std::string> paths_;
  uint64_t number_ = 0;
};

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
        .partition_by = entry.value("partition_by", std::vector<std::string>()),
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
              {"partition_by", partition_by},
              {"moves", commit.moves}}
             .dump() +
         "\n";
}

Result<std::unique_ptr<CommitJournal>> CommitJournal::Open(Store& store, const std::string& path,
                                                           Lease& lease) {
  std::unique_ptr<CommitJournal> journal;
  if (IsRemote(store.uri())) {
    journal = std::make_unique<ObjectJournal>(store, path, lease);
  } else {
    journal = std::make_unique<FileJournal>(store, path);
  }
  HR_TRY(journal->Load());
  return journal;
}

Status CommitJournal::Apply(const JournalEntry& entry) {
  if (entry.restarts) checkpoint_.clear();
  HR_TRY(Advance(checkpoint_, entry.commit.moves));
  last_ = entry;
  return {};
}

Status CommitJournal::Append(const JournalEntry& entry) {
  HR_TRY(Apply(entry));
  return StoreLast();
}

JournalEntry CommitJournal::Summary() const {
  JournalEntry all = last_;
  all.restarts = true;
  for (const auto& [split, position] : checkpoint_) all.commit.moves[split] = {{}, position};
  return all;
}

}  // namespace headrace
