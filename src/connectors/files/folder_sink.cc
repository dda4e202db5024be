#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "connectors/files/commit_journal.h"
#include "connectors/files/record_sink.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr std::string_view kFilePrefix = "part-";
constexpr std::string_view kStagedSuffix = ".staged";

/// Files are staged in a hidden folder beside the journal. The journal's line commits them, and
/// they are then renamed into view; whoever opens the folder next finishes that if we did not.
class FolderSink final : public RecordSink {
 public:
  FolderSink(fs::path path, FileEncoding encoding, bool overwrite)
      : RecordSink(path.native() + "/", encoding), path_(std::move(path)), overwrite_(overwrite) {}

  ~FolderSink() override {
    for (const std::string& name : unprepared_) unlink(Staged(name).c_str());
  }

  Resume resume() const override { return overwrite_ ? Resume::kNever : Resume::kFromSink; }
  bool commits_once() const override { return overwrite_; }
  std::optional<LocalOutput> local_output() const override {
    return LocalOutput{path_, std::string(kFilePrefix)};
  }

  Status Open(const std::string& pipeline) override {
    private_ = path_ / ".headrace-sink" / Fingerprint(pipeline);
    HR_TRY(CreateFolders(private_));
    HR_ASSIGN(lock_, File::Open(private_, O_RDONLY | O_DIRECTORY));
    if (!lock_.TryLock())
      return Failed("another run of this pipeline is writing to {}", DisplayPath(path_));
    HR_TRY(journal_.Open(private_ / "journal"));
    return Publish(journal_.last());
  }

  Result<SinkProgress> Begin(const SinkStart& start) override {
    writer_.reset();
    unprepared_.clear();
    HR_ASSIGN(const auto abandoned, ExpandGlob(Staged("*")));
    for (const fs::path& path : abandoned) unlink(path.c_str());
    replaces_ = overwrite_ && !start.keep_existing;
    restarts_ = start.reset || replaces_;
    const CommitInfo& last = journal_.last().commit;
    return SinkProgress{restarts_ ? Checkpoint() : journal_.checkpoint(), last.id,
                        last.dead_letters};
  }

  Result<std::string> Prepare(const CommitInfo& commit) override {
    HR_TRY(CloseFile());
    HR_TRY(SyncFolder(private_));
    JournalEntry entry{commit, std::exchange(restarts_, false), std::exchange(unprepared_, {})};
    // A run that writes nothing does not wipe the folder.
    if (replaces_ && !entry.added.empty()) {
      HR_ASSIGN(const auto earlier,
                ExpandGlob(path_ / (std::string(kFilePrefix) + "[0-9]*-[0-9]*-*")));
      for (const fs::path& path : earlier) {
        if (IsOurs(path.filename())) entry.removed.push_back(path.filename());
      }
    }
    return entry.ToLine();
  }

  Status Commit(const std::string& prepared) override {
    HR_ASSIGN(const JournalEntry entry, JournalEntry::Parse(prepared));
    if (entry.commit.id > journal_.last().commit.id) {
      // If the folder was deleted meanwhile, its checkpoint went too, and all is delivered anew.
      const auto is_staged = [&](const std::string& name) {
        return access(Staged(name).c_str(), F_OK) == 0;
      };
      if (!std::ranges::all_of(entry.added, is_staged)) {
        return has_written_ ? Failed("files staged in {} have gone", DisplayPath(private_))
                            : Status();
      }
      HR_TRY(journal_.Append(entry));
    }
    return Publish(entry);
  }

 private:
  fs::path Staged(std::string_view name) const {
    return private_ / std::string(name).append(kStagedSuffix);
  }

  /// Other programs name their files "part-" too.
  bool IsOurs(const std::string& name) const { return name.find('.') == NextName().find('.'); }

  /// Names sort in the order of their records, and never collide with another writer's.
  std::string NextName() const {
    return fmt::format("{}{:08}-{:05}-{}{}", kFilePrefix, journal_.last().commit.id + 1,
                       unprepared_.size(), run_id_,
                       ExtensionFor(layout().format, layout().compression));
  }

  Status Write(const Chunk& chunk) override {
    if (chunk.records == 0) return {};
    if (writer_ && !writer_->Suits(chunk)) HR_TRY(CloseFile());
    if (!writer_) {
      unprepared_.push_back(NextName());
      HR_ASSIGN(File file, File::Open(Staged(unprepared_.back()), O_WRONLY | O_CREAT | O_EXCL));
      file.set_name(DisplayPath(path_ / unprepared_.back()));
      writer_ = NewWriter(std::move(file));
      has_written_ = true;
    }
    HR_TRY(writer_->Write(chunk));
    return writer_->bytes() >= layout().file_size ? CloseFile() : Status();
  }

  Status CloseFile() {
    const std::unique_ptr<FileWriter> writer = std::move(writer_);
    if (!writer) return {};
    HR_TRY(writer->Finish());
    return writer->file().Sync();
  }

  Status Publish(const JournalEntry& entry) const {
    for (const std::string& name : entry.added) {
      if (rename(Staged(name).c_str(), (path_ / name).c_str()) != 0 && errno != ENOENT) {
        return SystemError("write", DisplayPath(path_ / name));
      }
    }
    for (const std::string& name : entry.removed) {
      if (unlink((path_ / name).c_str()) != 0 && errno != ENOENT)
        return SystemError("remove", DisplayPath(path_ / name));
    }
    return SyncFolder(path_);
  }

  fs::path path_;
  bool overwrite_;
  std::string run_id_ = UniqueId().substr(0, 8);

  fs::path private_;
  File lock_;
  CommitJournal journal_;
  bool replaces_ = false;
  bool restarts_ = false;
  bool has_written_ = false;
  std::vector<std::string> unprepared_;
  std::unique_ptr<FileWriter> writer_;
};

}  // namespace

std::unique_ptr<Sink> NewFolderSink(fs::path path, FileEncoding encoding, bool overwrite) {
  return std::make_unique<FolderSink>(std::move(path), encoding, overwrite);
}

}  // namespace headrace
