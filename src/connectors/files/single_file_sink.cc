#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "connectors/files/record_sink.h"
#include "core/text.h"

namespace headrace {
namespace {

/// Writes a hidden draft beside the file and renames it. A live run holds a lock on its draft.
class SingleFileSink final : public RecordSink {
 public:
  SingleFileSink(fs::path path, FileEncoding encoding)
      : RecordSink(path, encoding),
        path_(std::move(path)),
        draft_prefix_(fmt::format(".headrace-{}-", Fingerprint(path_.filename().native()))) {}

  ~SingleFileSink() override { DiscardDraft(); }

  Resume resume() const override { return Resume::kNever; }
  bool commits_once() const override { return true; }
  std::optional<LocalOutput> local_output() const override { return LocalOutput{path_}; }

  Status Open(const std::string& /*pipeline*/) override { return {}; }

  Result<SinkProgress> Begin(const SinkStart& start) override {
    DiscardDraft();
    HR_TRY(CreateFolders(path_.parent_path()));
    RemoveAbandonedDrafts();
    struct stat earlier{};
    const bool exists = stat(path_.c_str(), &earlier) == 0;
    unprepared_ = path_.parent_path() / (draft_prefix_ + UniqueId());
    Result<File> draft = File::Open(unprepared_, O_WRONLY | O_CREAT | O_EXCL, exists ? 0600 : 0666);
    if (!draft.ok()) return SystemError("create", DisplayPath(path_));
    HR_TRY(draft->Lock());
    if (exists) fchmod(draft->fd(), earlier.st_mode & 0777);
    draft->set_name(DisplayPath(path_));
    writer_ = NewWriter(std::move(*draft));
    if (exists && start.keep_existing) {
      HR_ASSIGN(File existing, File::Open(path_, O_RDONLY));
      HR_TRY(writer_->StartWith(std::move(existing)));
    }
    return SinkProgress();
  }

  Result<std::string> Prepare(const CommitInfo& /*commit*/) override {
    HR_TRY(writer_->Finish());
    HR_TRY(writer_->file().Sync());
    HR_TRY(SyncFolder(path_.parent_path()));
    return std::exchange(unprepared_, {}).filename().string();
  }

  Status Commit(const std::string& prepared) override {
    const fs::path folder = path_.parent_path();
    if (rename((folder / prepared).c_str(), path_.c_str()) == 0) return SyncFolder(folder);
    // With a writer, this is no repeat of a commit, and the draft must be there.
    return errno == ENOENT && !writer_ ? Status() : SystemError("write", DisplayPath(path_));
  }

 private:
  Status Write(const Chunk& chunk) override { return writer_->Write(chunk); }

  void DiscardDraft() {
    if (!unprepared_.empty()) unlink(std::exchange(unprepared_, {}).c_str());
  }

  void RemoveAbandonedDrafts() const {
    const Result<std::vector<fs::path>> drafts =
        ExpandGlob(path_.parent_path() / (draft_prefix_ + "*"));
    if (!drafts.ok()) return;
    for (const fs::path& path : *drafts) {
      if (const Result<File> draft = File::Open(path, O_RDONLY); draft.ok() && draft->TryLock())
        unlink(path.c_str());
    }
  }

  fs::path path_;
  std::string draft_prefix_;
  fs::path unprepared_;
  std::unique_ptr<FileWriter> writer_;
};

}  // namespace

std::unique_ptr<Sink> NewSingleFileSink(fs::path path, FileEncoding encoding) {
  return std::make_unique<SingleFileSink>(std::move(path), encoding);
}

}  // namespace headrace
