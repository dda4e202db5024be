#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "connectors/files/commit_journal.h"
#include "connectors/files/listing.h"
#include "connectors/files/record_sink.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr std::string_view kFilePrefix = "part-";
constexpr std::string_view kStagedSuffix = ".staged";

/// Other programs name their files "part-" too, but number them with fewer digits.
bool IsOurs(const fs::path& path) {
  constexpr const char* kName =
      "part-[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]*-[0-9][0-9][0-9][0-9][0-9]*-????????.*";
  return fnmatch(kName, path.filename().c_str(), 0) == 0 && PartitionOf(path) == path.parent_path();
}

/// Files are staged in a hidden folder beside the journal. The journal's line commits them, and
/// they are then renamed into view; whoever opens the folder next finishes that if we did not.
class FolderSink final : public RecordSink {
 public:
  FolderSink(std::shared_ptr<Store> store, FileEncoding encoding, FolderSettings settings)
      : RecordSink(store->uri() + "/", encoding),
        store_(std::move(store)),
        settings_(std::move(settings)) {
    if (!settings_.partition_by.empty())
      partitioner_ = encoding.row_formats->NewPartitioner(settings_.partition_by);
  }

  ~FolderSink() override {
    for (const std::string& path : unprepared_) {
      if (!store_->Remove(Staged(path)).ok()) break;
    }
  }

  Resume resume() const override { return Resume::kFromSink; }
  bool commits_once() const override { return settings_.overwrite; }
  std::optional<LocalOutput> local_output() const override {
    return LocalOutput{store_->uri(), std::string(kFilePrefix)};
  }

  Status Open(const std::string& pipeline) override {
    private_ = fmt::format(".headrace-sink/{}/", Fingerprint(pipeline));
    HR_ASSIGN(lease_, store_->Lock(private_ + "lock"));
    if (!lease_)
      return Failed("another run of this pipeline is writing to {}", DisplayPath(store_->uri()));
    HR_ASSIGN(journal_, CommitJournal::Open(*store_, private_ + "journal", *lease_));
    return PublishLast();
  }

  Result<SinkProgress> Begin(const SinkStart& start) override {
    writer_.reset();
    upload_.reset();
    unprepared_.clear();
    if (partitioner_) partitioner_->Clear();
    HR_ASSIGN(const std::set<std::string> abandoned, StagedFiles());
    if (!abandoned.empty()) HR_TRY(journal_->Fence());
    for (const std::string& path : abandoned) HR_TRY(store_->Remove(path));
    replaces_ = settings_.overwrite && !start.keep_existing;
    restarts_ = start.reset || replaces_;
    const JournalEntry& last = journal_->last();
    if (!restarts_ && last.commit.id > 0 && last.partition_by != settings_.partition_by) {
      return BadUsage("{} is partitioned by {}, and its readers could not follow a change",
                      DisplayPath(store_->uri()),
                      last.partition_by.empty() ? "nothing" : Join(last.partition_by, ","))
          .Hint("write to another folder, or rewrite this one with --set sink.mode=overwrite");
    }
    return SinkProgress{restarts_ ? Checkpoint() : journal_->checkpoint(), last.commit.id,
                        last.commit.dead_letters};
  }

  Result<Encoded> Encode(const Records& records, size_t first_row) override {
    return partitioner_ ? partitioner_->Encode(records, first_row)
                        : RecordSink::Encode(records, first_row);
  }

  Result<std::string> Prepare(const CommitInfo& commit) override {
    if (partitioner_)
      HR_TRY(partitioner_->Drain(
          [&](const std::string& folder, const Chunk& chunk) { return WriteTo(folder, chunk); }));
    HR_TRY(CloseFile());
    JournalEntry entry{commit, std::exchange(restarts_, false), std::exchange(unprepared_, {})};
    entry.partition_by = settings_.partition_by;
    // A run that writes nothing does not wipe the folder.
    if (replaces_ && entry.added.empty()) entry.partition_by = journal_->last().partition_by;
    if (replaces_ && !entry.added.empty()) {
      HR_ASSIGN(
          const auto earlier,
          store_->List("", {.recursive = partitioner_ || !journal_->last().partition_by.empty()}));
      for (const StoredEntry& file : earlier) {
        if (IsOurs(file.path)) entry.removed.push_back(file.path);
      }
    }
    prepared_ = entry.ToLine();
    return prepared_;
  }

  Status Commit(const std::string& prepared) override {
    HR_ASSIGN(const JournalEntry entry, JournalEntry::Parse(prepared));
    if (entry.commit.id > journal_->last().commit.id) {
      const bool is_recovery = prepared != prepared_;
      HR_TRY(lease_->Confirm());
      // If the folder was deleted meanwhile, its checkpoint went too, and all is delivered anew.
      HR_ASSIGN(const std::set<std::string> staged, StagedFiles());
      if (!std::ranges::all_of(entry.added, [&](const std::string& path) {
            return staged.contains(Staged(path));
          })) {
        return is_recovery ? Status()
                           : Failed("files staged in {} have gone", DisplayPath(id() + private_));
      }
      if (is_recovery && WasOvertaken(entry)) return {};
      HR_TRY(journal_->Append(entry));
    }
    return PublishLast();
  }

 private:
  std::string Staged(const fs::path& path) const {
    return fmt::format("{}{}{}", private_, path.filename().native(), kStagedSuffix);
  }

  /// By a writer with another state folder, which has delivered the same records.
  bool WasOvertaken(const JournalEntry& entry) const {
    Checkpoint trial = journal_->checkpoint();
    return !entry.restarts && !Advance(trial, entry.commit.moves).ok();
  }

  Result<std::set<std::string>> StagedFiles() const {
    HR_ASSIGN(const std::vector<StoredEntry> entries, store_->List(private_, {}));
    std::set<std::string> paths;
    for (const StoredEntry& entry : entries) {
      if (entry.path.ends_with(kStagedSuffix)) paths.insert(entry.path);
    }
    return paths;
  }

  /// Names sort in the order of their records, and never collide with another writer's.
  std::string NextName() const {
    return fmt::format("{}{:08}-{:05}-{}{}", kFilePrefix, journal_->last().commit.id + 1,
                       unprepared_.size(), run_id_,
                       ExtensionFor(layout().format, layout().compression));
  }

  Status Write(const Chunk& chunk) override { return WriteTo("", chunk); }

  Status WriteTo(const std::string& folder, const Chunk& chunk) {
    if (chunk.records == 0) return {};
    if (writer_ && (folder != folder_ || !writer_->Suits(chunk))) HR_TRY(CloseFile());
    if (!writer_) {
      folder_ = folder;
      unprepared_.push_back(folder + NextName());
      HR_ASSIGN(upload_, store_->Create(Staged(unprepared_.back())));
      HR_ASSIGN(File file,
                File::Duplicate(upload_->file().fd(), DisplayPath(id() + unprepared_.back())));
      writer_ = NewWriter(std::move(file));
    }
    HR_TRY(writer_->Write(chunk));
    return writer_->bytes() >= layout().file_size ? CloseFile() : Status();
  }

  Status CloseFile() {
    const std::unique_ptr<FileWriter> writer = std::move(writer_);
    if (!writer) return {};
    HR_TRY(writer->Finish());
    return std::exchange(upload_, nullptr)->Finish();
  }

  Status PublishLast() const {
    std::vector<Store::Renaming> files;
    for (const std::string& path : journal_->last().added) files.push_back({Staged(path), path});
    HR_TRY(store_->Rename(files));
    for (const std::string& path : journal_->last().removed) HR_TRY(store_->Remove(path));
    return {};
  }

  std::shared_ptr<Store> store_;
  FolderSettings settings_;
  std::unique_ptr<Partitioner> partitioner_;
  std::string run_id_ = UniqueId().substr(0, 8);

  std::string private_;
  std::unique_ptr<Lease> lease_;
  std::unique_ptr<CommitJournal> journal_;
  bool replaces_ = false;
  bool restarts_ = false;
  std::vector<std::string> unprepared_;
  std::string prepared_;

  // The file in hand:
  std::string folder_;
  std::unique_ptr<Upload> upload_;
  std::unique_ptr<FileWriter> writer_;
};

}  // namespace

std::unique_ptr<Sink> NewFolderSink(std::shared_ptr<Store> store, FileEncoding encoding,
                                    FolderSettings settings) {
  return std::make_unique<FolderSink>(std::move(store), encoding, std::move(settings));
}

}  // namespace headrace
