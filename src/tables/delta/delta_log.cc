// Delta Lake as a TableLog.

#include <arrow/api.h>

#include <algorithm>
#include <set>

#include "core/log.h"
#include "core/text.h"
#include "rows/columns/columns.h"
#include "tables/ascending_id.h"
#include "tables/delta/expiry.h"
#include "tables/delta/file_actions.h"
#include "tables/delta/schema.h"
#include "tables/partitions.h"

namespace headrace::tables {
namespace delta {
namespace {

/// Spark refuses these in the names of a table without column mapping.
constexpr std::string_view kForbiddenInNames = " ,;{}()\n\t=";

Json CommitInfo(const Change& change, Instant now) {
  const auto info = [&](const char* operation, const Json& parameters) -> Json {
    return {{"timestamp", now.time_since_epoch().count()},
            {"operation", operation},
            {"operationParameters", parameters},
            {"isBlindAppend", change.operation == Operation::kAppend},
            {"engineInfo", "Headrace"},
            {"txnId", change.ticket}};
  };
  switch (change.operation) {
    case Operation::kAppend:
      return info("WRITE", {{"mode", "Append"}});
    case Operation::kOverwrite:
      return info("WRITE", {{"mode", "Overwrite"}});
    case Operation::kUpsert:
      return info("MERGE", Json::object());
    case Operation::kCompact:
      return info("OPTIMIZE", Json::object());
    case Operation::kRestore:
      break;
  }
  return info("RESTORE", Json::object());
}

CommitRecord Summarize(int64_t version, Instant modified, const Actions& actions) {
  CommitRecord record{.commit = std::to_string(version),
                      .time = modified,
                      .files_added = 0,
                      .files_removed = 0,
                      .rows_added = 0};
  for (const auto& [kind, body] : actions) {
    if (kind == "remove") ++record.files_removed;
    if (kind == "add") {
      ++record.files_added;
      const int64_t rows = RowsOf(body);
      record.rows_added = rows < 0 || record.rows_added < 0 ? -1 : record.rows_added + rows;
    }
    // It can be any JSON at all.
    if (kind == "commitInfo" && body.contains("operation") && body["operation"].is_string())
      record.operation = body["operation"];
  }
  return record;
}

class DeltaLog final : public TableLog {
 public:
  explicit DeltaLog(std::shared_ptr<Store> store) : store_(std::move(store)), state_(*store_) {}

  Status Refresh() override {
    return Guarded(kReading, [&]() -> Status {
      if (std::exchange(is_sound_, false) && state_.version() >= 0) {
        HR_TRY(state_.CatchUp());
      } else {
        HR_ASSIGN(state_, TableState::Newest(*store_));
      }
      is_sound_ = true;
      return {};
    });
  }

  const Snapshot& current() const override { return state_.snapshot(); }
  const std::shared_ptr<Store>& store() const override { return store_; }

  Result<Snapshot> At(const std::string& commit) override {
    if (current().exists() && commit == current().commit) return current();
    return Guarded(kReading, [&]() -> Result<Snapshot> {
      HR_ASSIGN(const LogListing listing, LogListing::Of(*store_));
      const std::optional<uint64_t> version = ParseCount(commit);
      if (!version || std::cmp_less(*version, listing.Oldest()) ||
          std::cmp_greater(*version, listing.newest())) {
        return Failed("it has no version `{}`", commit)
            .Hint("its log has the versions {} to {}", listing.Oldest(), listing.newest());
      }
      HR_ASSIGN(const TableState state,
                TableState::At(*store_, listing, static_cast<int64_t>(*version)));
      return state.snapshot();
    });
  }

  Result<std::vector<CommitRecord>> History() override {
    return Guarded(kReading, [&]() -> Result<std::vector<CommitRecord>> {
      HR_ASSIGN(const LogListing listing, LogListing::Of(*store_));
      std::vector<CommitRecord> records;
      for (int64_t version = listing.Oldest(); version <= state_.version(); ++version) {
        if (!listing.commits.contains(version)) continue;
        HR_ASSIGN(const std::optional<std::string> text, store_->Read(CommitPath(version)));
        if (text)
          records.push_back(Summarize(version, listing.commits.at(version), ParseCommit(*text)));
      }
      return records;
    });
  }

  Status CheckWritable(Operation operation) const override {
    const TableLayout& layout = current().layout;
    for (const PartitionField& field : layout.partitions) {
      const TypePtr type = layout.schema->GetFieldByName(field.column)->type();
      if (!CanBeValue(*type))
        return Failed("its partition column `{}` is {}, which Headrace can only read", field.column,
                      TypeName(*type));
    }
    return Guarded(kReading, [&] { return state_.definition().CheckWritable(operation); });
  }

  std::string StorableName(const std::string& name) const override {
    std::string storable = name.empty() ? "_" : name;
    std::ranges::replace_if(
        storable, [](char c) { return kForbiddenInNames.find(c) != std::string_view::npos; }, '_');
    // Other writers are more lenient, and their columns must still get their values.
    const auto is_same = [&](const Json* field) { return field->at("name") == name; };
    return storable == name || std::ranges::any_of(AllFields(state_.definition().schema), is_same)
               ? name
               : storable;
  }

  bool keeps_empty_partition_text() const override { return false; }

  Result<DataFile> NameFile(const NewFile& file) const override {
    return DataFile{
        .path = fmt::format("{}part-{}-{}.parquet", file.folder, file.ticket, UniqueId()),
        .partition = file.partition};
  }

  Result<std::string> Reserve(Operation /*operation*/, const TableLayout& /*layout*/) override {
    return AscendingId();
  }

  Result<bool> Commit(const Change& change) override {
    HR_TRY(CheckWritable(change.operation));
    return Guarded("cannot commit", [&]() -> Result<bool> {
      HR_ASSIGN(const Actions actions, Describe(change));
      const std::string text = FormatCommit(actions);
      HR_ASSIGN(const bool is_published, Publish(text));
      if (!is_published) return false;
      is_sound_ = false;
      HR_TRY(state_.Advance(text));
      is_sound_ = true;
      CheckpointIfDue();
      return true;
    });
  }

  Status Expire(Instant cutoff) override {
    HR_TRY(CheckWritable(Operation::kCompact));
    return Guarded("cannot remove old versions",
                   [&] { return ExpireVersions(*store_, state_, cutoff); });
  }

 private:
  static constexpr std::string_view kReading = "cannot read its log";

  Result<Actions> Describe(const Change& change) const {
    const Instant now = Now();
    Actions actions = {{"commitInfo", CommitInfo(change, now)}};
    const Definition& present = state_.definition();
    HR_ASSIGN(const Definition next, present.With(change.layout));
    if (next.protocol != present.protocol) actions.push_back({"protocol", next.protocol});
    if (next.metadata != present.metadata) actions.push_back({"metaData", next.metadata});
    if (change.note > 0)
      actions.push_back({"txn", {{"appId", kApplicationId}, {"version", change.note}}});

    const bool changes_data = change.operation != Operation::kCompact;
    std::set<std::string_view> kept;
    for (const FilePtr& file : change.added) {
      if (current().files.contains(file->path)) {
        kept.insert(file->path);
        continue;
      }
      if (change.operation == Operation::kRestore) HR_TRY(CheckPresent(*file));
      actions.push_back({"add", WriteAdd(*file, change.layout, changes_data, now)});
    }
    for (const FilePtr& file : change.removed) {
      const auto live = current().files.find(file->path);
      if (live == current().files.end()) return Failed("another writer has removed {}", file->path);
      if (!kept.contains(file->path))
        actions.push_back({"remove", WriteRemove(*live->second, changes_data, now)});
    }
    return actions;
  }

  /// VACUUM removes the files of versions that the log still has.
  Status CheckPresent(const DataFile& file) const {
    if (file.path.starts_with('/') || IsRemote(file.path)) return {};
    HR_ASSIGN(const auto stored, store_->Open(file.path));
    return stored ? Status() : Failed("{} has been vacuumed away", file.path);
  }

  /// Makes `text` the next version. False if that has been taken, even if its file has since gone.
  Result<bool> Publish(const std::string& text) {
    const int64_t version = state_.version() + 1;
    HR_ASSIGN(const bool was_logged, state_.IsStillLogged());
    if (!was_logged) return false;
    HR_ASSIGN(const bool was_free, store_->CreateIfAbsent(CommitPath(version), text));
    if (!was_free) return false;
    HR_ASSIGN(const bool is_logged, state_.IsStillLogged());
    if (is_logged) return true;
    // The log was cleaned either just before our file appeared or just after. Only the note can
    // tell which, and behind a checkpoint the file is of no use either way.
    HR_ASSIGN(const int64_t checkpoint, LastCheckpoint(*store_));
    if (checkpoint > version) HR_TRY(store_->Remove(CommitPath(version)));
    return Failed("another writer cleaned its log while version {} was being committed", version)
        .Hint("run again, which neither loses nor repeats rows");
  }

  void CheckpointIfDue() {
    if (!state_.IsCheckpointDue()) return;
    const Status written = Guarded("cannot encode it", [&] { return state_.Checkpoint(); });
    if (!written.ok())
      Log("warning: {}: version {} is committed, but has no log checkpoint: {}", store_->uri(),
          state_.version(), written.error().message);
  }

  std::shared_ptr<Store> store_;
  TableState state_;
  /// False if a failure may have left `state_` between two versions.
  bool is_sound_ = false;
};

Result<std::unique_ptr<TableLog>> Open(const std::string& location, const Options& /*options*/) {
  if (location.empty()) return BadUsage("a Delta table needs a `path`");
  HR_ASSIGN(std::shared_ptr<Store> store, OpenStore(location));
  return std::make_unique<DeltaLog>(std::move(store));
}

}  // namespace
}  // namespace delta

TableFormat DeltaFormat() {
  return {.name = "delta", .title = "Delta Lake", .options = {}, .open = delta::Open};
}

}  // namespace headrace::tables
