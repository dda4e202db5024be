#include "connectors/files/record_sink.h"
#include "core/text.h"
#include "storage/locations.h"

namespace headrace {
namespace {

constexpr std::string_view kDrafts = ".headrace-drafts/";
/// A run needs its draft only for the moment between Prepare and Commit.
constexpr std::chrono::hours kDraftLifetime(24);

/// Uploads a hidden draft, so that a commit that was cut short can be finished, and renames it.
class SingleObjectSink final : public RecordSink {
 public:
  SingleObjectSink(const fs::path& url, std::shared_ptr<Store> folder, FileEncoding encoding)
      : RecordSink(url, encoding),
        folder_(std::move(folder)),
        name_(url.filename()),
        draft_prefix_(fmt::format("{}{}-", kDrafts, Fingerprint(name_))) {}

  Resume resume() const override { return Resume::kNever; }
  bool commits_once() const override { return true; }
  std::optional<LocalOutput> local_output() const override { return LocalOutput{id()}; }

  Status Open(const std::string& /*pipeline*/) override { return {}; }

  Result<SinkProgress> Begin(const SinkStart& start) override {
    HR_ASSIGN(const std::vector<StoredEntry> drafts, folder_->List(std::string(kDrafts), {}));
    for (const StoredEntry& draft : drafts) {
      if (draft.path.starts_with(draft_prefix_) && draft.modified + kDraftLifetime < Now())
        HR_TRY(folder_->Remove(draft.path));
    }
    draft_ = draft_prefix_ + UniqueId();
    HR_ASSIGN(upload_, folder_->Create(draft_));
    HR_ASSIGN(File file, File::Duplicate(upload_->file().fd(), id()));
    writer_ = NewWriter(std::move(file));
    HR_ASSIGN(const auto earlier, start.keep_existing ? folder_->Open(name_) : nullptr);
    if (earlier) {
      HR_ASSIGN(File existing, Download(*earlier, id()));
      HR_TRY(writer_->StartWith(std::move(existing)));
    }
    return SinkProgress();
  }

  Result<std::string> Prepare(const CommitInfo& /*commit*/) override {
    HR_TRY(writer_->Finish());
    HR_TRY(upload_->Finish());
    return draft_;
  }

  Status Commit(const std::string& prepared) override {
    // Unless this is a repeat, the draft must be there.
    if (prepared == draft_) {
      HR_ASSIGN(const auto draft, folder_->Open(draft_));
      if (!draft) return Failed("the draft of {} has gone", id());
    }
    return folder_->Rename({{prepared, name_}});
  }

 private:
  Status Write(const Chunk& chunk) override { return writer_->Write(chunk); }

  std::shared_ptr<Store> folder_;
  std::string name_;
  std::string draft_prefix_;
  std::string draft_;
  std::unique_ptr<Upload> upload_;
  std::unique_ptr<FileWriter> writer_;
};

}  // namespace

Result<std::unique_ptr<Sink>> NewSingleObjectSink(const fs::path& url, FileEncoding encoding) {
  HR_ASSIGN(std::shared_ptr<Store> folder, OpenStore(url.parent_path()));
  return std::make_unique<SingleObjectSink>(url, std::move(folder), encoding);
}

}  // namespace headrace
