#include "tables/hudi/file_view.h"

#include <algorithm>
#include <ranges>

#include "tables/hudi/columns.h"

namespace headrace::tables::hudi {
namespace {

const std::string kSummaryPath = kPrivateFolder + "file-view.json";
/// Hudi's name for the time before a table's first commit.
const std::string kFirstInstant = "00000000000000";
constexpr size_t kCommitsPerSummary = 10;
/// Reading this many files in a summary costs about as much as reading one commit.
constexpr size_t kFilesPerCommit = 100;

DataFile FileAt(const StoredEntry& entry) {
  return {.path = entry.path, .bytes = static_cast<int64_t>(entry.size)};
}

/// Finds the versions of files that have since been superseded.
class OldVersions {
 public:
  OldVersions(Store& store, const Timeline& timeline) : store_(store), timeline_(timeline) {}

  /// The group's last one before `instant`. Nothing if it has been cleaned away.
  Result<std::optional<DataFile>> Before(const std::string& group, const std::string& instant) {
    const size_t slash = group.rfind('/');
    const std::string folder = slash == std::string::npos ? "" : group.substr(0, slash);
    if (!folders_.contains(folder)) {
      HR_ASSIGN(folders_[folder], ListBaseFiles(store_, folder));
    }
    const std::vector<StoredEntry>& entries = folders_[folder];
    const std::string prefix = group + '_';
    std::optional<DataFile> last;
    std::string_view last_instant;
    for (auto entry = std::ranges::lower_bound(entries, prefix, {}, &StoredEntry::path);
         entry != entries.end() && entry->path.starts_with(prefix); ++entry) {
      const std::string_view written = BaseFileName::Parse(entry->path)->instant;
      if (written >= instant || written < last_instant || !timeline_.IsCommitted(written)) continue;
      last = FileAt(*entry);
      last_instant = written;
    }
    return last;
  }

  /// Adds what its commit says of it, if that is still in the timeline.
  Status Describe(DataFile& file) {
    const Action* action = timeline_.Find(BaseFileName::Parse(file.path)->instant);
    if (action == nullptr) return {};
    if (!described_.contains(file.path)) {
      HR_ASSIGN(const CommitMetadata commit, CommitMetadata::Read(store_, *action));
      for (const WrittenFile& each : commit.written) described_[each.file.path] = each.file;
    }
    if (described_.contains(file.path)) file = described_[file.path];
    return {};
  }

 private:
  Store& store_;
  const Timeline& timeline_;
  std::map<std::string, std::vector<StoredEntry>> folders_;
  std::map<std::string, DataFile> described_;
};

}  // namespace

Result<FileView> FileView::Load(Store& store, const TableConfig& config, Timeline& timeline) {
  HR_ASSIGN(FileView summary, ReadSummary(store, config));
  if (summary.snapshot_.exists()) {
    HR_ASSIGN(timeline, Timeline::List(store, summary.horizon()));
    if (summary.LeadsTo(timeline)) {
      HR_TRY(summary.CatchUp(store, timeline));
      return summary;
    }
  }
  HR_ASSIGN(timeline, Timeline::List(store));
  FileView view(config);
  HR_TRY(view.Rebuild(store, timeline, summary));
  return view;
}

FilePtr FileView::FileOf(std::string_view group) const {
  const std::string prefix = fmt::format("{}_", group);
  const auto found = snapshot_.files.lower_bound(prefix);
  const bool is_live = found != snapshot_.files.end() && found->first.starts_with(prefix);
  return is_live ? found->second : nullptr;
}

bool FileView::LeadsTo(const Timeline& timeline) const {
  // Commits are archived oldest first, so while ours is there, all later ones are. Only a savepoint
  // can keep it there alone.
  const Action* last = timeline.Find(snapshot_.commit);
  return last != nullptr && last->bytes == commit_bytes_ &&
         !std::ranges::binary_search(timeline.savepoints, snapshot_.commit) &&
         std::ranges::none_of(waiting_, [&](const auto& each) { return timeline.Find(each); });
}

Status FileView::CatchUp(Store& store, const Timeline& timeline) {
  for (const Action& action : timeline.completed) {
    if (action.instant <= snapshot_.commit) continue;
    HR_ASSIGN(const CommitMetadata commit, CommitMetadata::Read(store, action));
    HR_TRY(Apply(action, commit));
    NotePending(timeline);
  }
  return {};
}

Status FileView::Apply(const Action& action, const CommitMetadata& commit) {
  if (!commit.schema.empty()) HR_TRY(SetSchema(commit.schema));
  for (const std::string& group : commit.replaced_groups) Drop(group);
  for (const WrittenFile& written : commit.written) Put(written.file);
  if (commit.note != 0) snapshot_.note = commit.note;
  snapshot_.commit = action.instant;
  commit_bytes_ = action.bytes;
  if (unsummarised_) ++*unsummarised_;
  return {};
}

Status FileView::Rebuild(Store& store, const Timeline& timeline, const FileView& stale) {
  if (timeline.completed.empty()) {
    // We write the properties ahead of the first commit, but another program's empty table is one.
    if (config_.is_ours() || config_.first_schema().empty()) return {};
    snapshot_.commit = kFirstInstant;
    return SetSchema(config_.first_schema());
  }
  std::vector<CommitMetadata> commits;
  std::string schema = config_.first_schema();
  for (const Action& action : timeline.completed) {
    HR_ASSIGN(commits.emplace_back(), CommitMetadata::Read(store, action));
    if (!commits.back().schema.empty()) schema = std::exchange(commits.back().schema, {});
  }
  HR_TRY(SetSchema(schema));

  HR_ASSIGN(const auto entries, ListBaseFiles(store));
  for (const StoredEntry& entry : entries) {
    const std::string_view instant = BaseFileName::Parse(entry.path)->instant;
    if (timeline.Find(instant) != nullptr || !timeline.IsCommitted(instant)) continue;
    const auto known = stale.snapshot_.files.find(entry.path);
    Put(known != stale.snapshot_.files.end() ? *known->second : FileAt(entry));
  }
  for (size_t i = 0; i < commits.size(); ++i) HR_TRY(Apply(timeline.completed[i], commits[i]));
  NotePending(timeline);

  if (snapshot_.note != 0) return {};
  HR_ASSIGN(const auto ours, store.List(kPrivateFolder, {.recursive = true}));
  if (ours.empty()) return {};
  HR_ASSIGN(snapshot_.note, FindArchivedNote(store));
  if (timeline.IsCommitted(stale.snapshot_.commit)) {
    snapshot_.note = std::max(snapshot_.note, stale.snapshot_.note);
  }
  return {};
}

Status FileView::Rewind(Store& store, const Timeline& timeline, const std::string& instant) {
  if (instant != kFirstInstant && timeline.Find(instant) == nullptr) {
    return Failed("there is no commit {}, or it has expired", instant);
  }
  // For each group that has changed since, the first commit that changed it.
  std::map<std::string, std::pair<std::string, std::optional<std::string>>> changes;
  std::string schema;
  std::optional<int64_t> note;
  bool has_later_note = false;
  for (const Action& action : std::views::reverse(timeline.completed)) {
    if (action.instant > snapshot_.commit) continue;
    if (!schema.empty() && (note || !has_later_note)) break;
    HR_ASSIGN(const CommitMetadata commit, CommitMetadata::Read(store, action));
    if (action.instant <= instant) {
      if (schema.empty()) schema = commit.schema;
      if (!note && commit.note != 0) note = commit.note;
      continue;
    }
    has_later_note |= commit.note != 0;
    for (const std::string& group : commit.replaced_groups) changes[group] = {action.instant, {}};
    for (const auto& [file, previous] : commit.written) {
      changes[std::string(BaseFileName::Parse(file.path)->group)] = {action.instant, previous};
    }
  }
  if (has_later_note) snapshot_.note = note.value_or(0);
  snapshot_.commit = instant;
  HR_TRY(SetSchema(schema.empty() ? config_.first_schema() : schema));

  OldVersions versions(store, timeline);
  for (const auto& [group, change] : changes) {
    const auto& [changed, previous] = change;
    Drop(group);
    if (previous && previous->empty()) continue;
    HR_ASSIGN(std::optional<DataFile> file, versions.Before(group, changed));
    const std::string_view written = file ? BaseFileName::Parse(file->path)->instant : "";
    if (!file || written > instant || (previous && written != *previous)) {
      return Failed("commit {} has expired: some of its files have been cleaned away", instant);
    }
    HR_TRY(versions.Describe(*file));
    Put(std::move(*file));
  }
  if (instant == kFirstInstant && !snapshot_.files.empty()) {
    return Failed("commit {} has expired", instant);
  }
  return {};
}

bool FileView::needs_summary() const {
  return !unsummarised_ ||
         *unsummarised_ >= std::max(kCommitsPerSummary, snapshot_.files.size() / kFilesPerCommit);
}

Status FileView::WriteSummary(Store& store) {
  Json files = Json::array();
  for (const auto& [path, file] : snapshot_.files) {
    files.push_back(Json::array({path, file->rows, file->bytes, file->stats}));
  }
  HR_TRY(store.Write(kSummaryPath, Dump({{"commit", snapshot_.commit},
                                         {"commit_bytes", commit_bytes_},
                                         {"waiting", waiting_},
                                         {"note", snapshot_.note},
                                         {"schema", avro_schema_},
                                         {"files", std::move(files)}})));
  unsummarised_ = 0;
  return {};
}

Result<FileView> FileView::ReadSummary(Store& store, const TableConfig& config) {
  HR_ASSIGN(const std::optional<std::string> text, store.Read(kSummaryPath));
  if (!text) return FileView();
  FileView view(config);
  const Status parsed = Guarded(kSummaryPath, [&]() -> Status {
    const Json summary = Json::parse(*text);
    summary.at("commit").get_to(view.snapshot_.commit);
    summary.at("commit_bytes").get_to(view.commit_bytes_);
    summary.at("waiting").get_to(view.waiting_);
    summary.at("note").get_to(view.snapshot_.note);
    HR_TRY(view.SetSchema(summary.at("schema")));
    for (const Json& entry : summary.at("files")) {
      DataFile file{.path = entry.at(0), .rows = entry.at(1), .bytes = entry.at(2)};
      if (!BaseFileName::Parse(file.path)) return Failed("a path is not that of a base file");
      entry.at(3).get_to(file.stats);
      view.Put(std::move(file));
    }
    return {};
  });
  // All that it says can be found out again.
  if (!parsed.ok()) return FileView();
  view.unsummarised_ = 0;
  return view;
}

Status FileView::SetSchema(const std::string& avro_schema) {
  if (snapshot_.layout.schema && avro_schema == avro_schema_) return {};
  HR_ASSIGN(SchemaPtr schema, ParseSchema(avro_schema));
  snapshot_.layout = config_.LayoutWith(std::move(schema));
  avro_schema_ = avro_schema;
  return {};
}

void FileView::NotePending(const Timeline& timeline) {
  waiting_.clear();
  for (const Action& action : timeline.pending) {
    if (action.instant < snapshot_.commit) waiting_.push_back(action.instant);
  }
}

void FileView::Put(DataFile file) {
  const BaseFileName name = *BaseFileName::Parse(file.path);
  if (const FilePtr present = FileOf(name.group)) {
    if (BaseFileName::Parse(present->path)->instant > name.instant) return;
    Drop(name.group);
  }
  // The files have the partition columns too, so the rows can be read even without the values.
  const auto partition = config_.PartitionOf(snapshot_.layout, name.folder);
  if (!partition) odd_files_.insert(file.path);
  file.partition = partition.value_or(std::vector<Value>(snapshot_.layout.partitions.size()));
  const auto shared = std::make_shared<const DataFile>(std::move(file));
  snapshot_.files[shared->path] = shared;
}

void FileView::Drop(std::string_view group) {
  const FilePtr file = FileOf(group);
  if (!file) return;
  snapshot_.files.erase(file->path);
  odd_files_.erase(file->path);
}

}  // namespace headrace::tables::hudi
