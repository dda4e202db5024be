// Hudi's copy-on-write tables, at table version 6. A ticket is an instant.

#include <arrow/api.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "core/text.h"
#include "rows/formats/avro/datum_encoder.h"
#include "tables/ascending_id.h"
#include "tables/hudi/cleaning.h"
#include "tables/hudi/columns.h"
#include "tables/hudi/file_view.h"

namespace headrace::tables::hudi {
namespace {

using arrow::Type;

/// Outside `.hoodie/`, since Spark takes any folder that has one for a table.
const std::string kLockPath = ".headrace.lock";
constexpr std::string_view kPartitionMark = ".hoodie_partition_metadata";

constexpr std::array kOptions{
    Option{.name = "meta_columns",
           .type = OptionType::kChoice,
           .help = "Whether a new table fills Hudi's five `_hoodie_` columns only if it has a key, "
                   "or always, which Hudi's incremental queries need.",
           .default_value = "keyed",
           .choices = "keyed|always"},
};

bool RetiresGroups(Operation operation) {
  return operation != Operation::kAppend && operation != Operation::kUpsert;
}

std::string OperationType(Operation operation) {
  switch (operation) {
    case Operation::kAppend:
      return "INSERT";
    case Operation::kUpsert:
      return "UPSERT";
    case Operation::kCompact:
      return "CLUSTER";
    case Operation::kOverwrite:
    case Operation::kRestore:
      break;
  }
  return "INSERT_OVERWRITE_TABLE";
}

/// Shaped as a UUID. It starts with a letter, so it never looks like a bucket's.
std::string NewFileId() {
  const std::string hex = AscendingId();
  return fmt::format("a{}-{}-4{}-8{}-{}-0", hex.substr(1, 7), hex.substr(8, 4), hex.substr(13, 3),
                     hex.substr(17, 3), hex.substr(20));
}

/// A bucket index is not recorded, but puts the bucket's number at the start of each file's id.
bool IsBucket(const std::string& path) {
  const std::string_view id = BaseFileName::Parse(path)->id;
  return id.starts_with("000") && std::ranges::all_of(id.substr(0, 8), IsDigit);
}

class HudiLog final : public TableLog {
 public:
  HudiLog(std::shared_ptr<Store> store, bool always_fills_meta_columns)
      : store_(std::move(store)), always_fills_meta_columns_(always_fills_meta_columns) {}

  Status Refresh() override {
    HR_ASSIGN(const std::optional<std::string> text, store_->Read(kConfigPath));
    if (!text) {
      HR_ASSIGN(timeline_, Timeline::List(*store_));
      if (!timeline_.completed.empty()) return Failed("{} is missing", kConfigPath);
      config_ = {};
      view_ = {};
      return {};
    }
    if (*text == config_.text() && current().exists()) {
      HR_ASSIGN(timeline_, Timeline::List(*store_, view_.horizon()));
      if (view_.LeadsTo(timeline_)) return view_.CatchUp(*store_, timeline_);
    }
    return Load(*text);
  }

  const Snapshot& current() const override { return view_.snapshot(); }
  const std::shared_ptr<Store>& store() const override { return store_; }

  Result<Snapshot> At(const std::string& commit) override {
    if (commit == current().commit) return current();
    if (commit > current().commit) return Failed("there is no commit {}", Printable(commit));
    HR_ASSIGN(const Timeline timeline, Timeline::List(*store_));
    FileView view = view_;
    HR_TRY(view.Rewind(*store_, timeline, commit));
    return view.snapshot();
  }

  Result<std::vector<CommitRecord>> History() override {
    HR_ASSIGN(const Timeline timeline, Timeline::List(*store_));
    std::map<std::string, CommitRecord> known = std::exchange(records_, {});
    std::vector<CommitRecord> history;
    for (const Action& action : timeline.completed) {
      if (action.instant > current().commit) break;
      if (!known.contains(action.instant)) {
        HR_ASSIGN(known[action.instant], RecordOf(action));
      }
      history.push_back(records_[action.instant] = known[action.instant]);
    }
    return history;
  }

  Status CheckWritable(Operation operation) const override {
    HR_TRY(config_.CheckWritable(operation));
    if (timeline_.is_being_restored) return Failed("another program's restore is pending");
    for (const Action& action : timeline_.pending) {
      if (action.has_plan) {
        return Failed("another program's clustering or overwrite, {}, is pending", action.instant);
      }
    }
    if (!view_.odd_files().empty()) {
      return Failed("the folder of {} does not give the values of top-level partition columns",
                    Printable(*view_.odd_files().begin()));
    }
    for (const std::string& column : current().layout.key) {
      if (column.find('.') != std::string::npos) {
        return Failed("writing with the nested key field `{}` is not supported", Printable(column));
      }
    }
    const auto& files = current().files;
    if (!files.empty() &&
        std::ranges::all_of(files, [](auto& file) { return IsBucket(file.first); })) {
      return Failed("writing to a table with a bucket index is not supported");
    }
    return {};
  }

  std::string StorableName(const std::string& name) const override {
    const std::string allowed = AvroName(name);
    return IsMetaColumn(allowed) ? '_' + allowed : allowed;
  }

  TypePtr StorableType(const TypePtr& type) const override {
    // hudi-rs cannot open a table that has one of Avro's local timestamps.
    if (type->id() == Type::TIMESTAMP) return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    const bool has_other_keys =
        type->id() == Type::MAP &&
        static_cast<const arrow::MapType&>(*type).key_type()->id() != Type::STRING;
    return has_other_keys ? arrow::utf8() : type;
  }

  bool Promotes(const arrow::DataType& from, const arrow::DataType& to) const override {
    return (from.id() == Type::INT32 && to.id() == Type::INT64) ||
           (from.id() == Type::FLOAT && to.id() == Type::DOUBLE);
  }

  bool keeps_empty_partition_text() const override { return keeps_any_partition_text_; }
  std::string private_folder() const override { return kPrivateFolder; }
  bool can_add_again() const override { return false; }
  bool needs_empty_files() const override { return true; }
  bool stores_decimals_as_integers() const override { return false; }

  Result<DataFile> NameFile(const NewFile& file) const override {
    std::string group;
    if (file.replaces != nullptr) {
      group = BaseFileName::Parse(file.replaces->path)->group;
    } else {
      HR_ASSIGN(const std::string folder, config_.FolderOf(file.layout, file.partition));
      HR_TRY(MarkPartition(folder, file.ticket));
      group = PathIn(folder, NewFileId());
    }
    return DataFile{.path = fmt::format("{}_{}-0-0_{}.parquet", group, tasks_++, file.ticket),
                    .partition = file.partition};
  }

  arrow::FieldVector MetaFields() const override {
    return config_.fills_meta_columns() ? TextFields(kRowColumns) : arrow::FieldVector();
  }

  Result<arrow::ArrayVector> MetaColumns(const TableLayout& layout, const DataFile& file,
                                         const arrow::RecordBatch& rows, int64_t rows_before,
                                         const arrow::ArrayVector& carried) const override {
    if (!carried.empty() || !config_.fills_meta_columns()) return carried;
    return FillRowColumns(config_, layout, file.path, rows, rows_before);
  }

  std::vector<std::pair<std::string, std::string>> MetaConstants(
      const DataFile& file) const override {
    if (!config_.fills_meta_columns()) return {};
    const BaseFileName name = BaseFileName::Parse(file.path).value_or(BaseFileName());
    return {{std::string(kMetaColumns[3]), std::string(name.folder)},
            {std::string(kMetaColumns[4]), std::string(name.name)}};
  }

  std::map<std::string, std::string> Footer(const TableLayout& layout) const override {
    arrow::FieldVector fields =
        config_.fills_meta_columns() ? TextFields(kMetaColumns) : arrow::FieldVector();
    fields.insert(fields.end(), layout.schema->fields().begin(), layout.schema->fields().end());
    const Result<std::string> schema = DescribeSchema(arrow::Schema(fields), view_.avro_schema());
    // Commit reports a schema that Avro cannot hold.
    if (!schema.ok()) return {};
    return {{"parquet.avro.schema", *schema}};
  }

  Status Claim() override {
    if (lease_) return {};
    HR_TRY(CheckWritable(Operation::kAppend));
    HR_ASSIGN(lease_, store_->Lock(kLockPath));
    if (!lease_) {
      return Failed("another process is writing to it")
          .Hint("a Hudi table has one writer at a time");
    }
    return Refresh();
  }

  Status Recover() override {
    HR_TRY(Confirm());
    return RollBackPending([](const Action&) { return true; });
  }

  Result<std::string> Reserve(Operation operation, const TableLayout& layout) override {
    HR_TRY(Claim());
    HR_TRY(lease_->Confirm());
    HR_TRY(CheckLayout(operation, layout));
    // From the moment that `.hoodie/` is there, readers see a table, although an empty one.
    // Until it has a file, nothing depends on its settings.
    const bool is_new =
        !current().exists() ||
        (current().files.empty() &&
         (layout.partitions != current().layout.partitions || layout.key != current().layout.key));
    if (is_new) HR_TRY(Configure(layout, true));
    HR_ASSIGN(last_ticket_,
              NextInstant(std::max({last_ticket_, timeline_.last_instant, current().commit}),
                          config_.is_in_utc()));
    HR_TRY(Begin({last_ticket_, RetiresGroups(operation)}));
    reserved_.insert(last_ticket_);
    return last_ticket_;
  }

  bool IsReserved(const std::string& ticket) const override {
    return ticket > current().commit && timeline_.IsPending(ticket);
  }

  Status Abandon(const std::string& ticket) override {
    reserved_.erase(ticket);
    HR_TRY(Confirm());
    return RollBackPending([&](const Action& action) { return action.instant == ticket; });
  }

  Result<bool> Commit(const Change& change) override {
    const std::string base = current().commit;
    HR_TRY(Confirm());
    if (current().commit != base) return false;
    HR_TRY(CheckWritable(change.operation));
    if (!IsReserved(change.ticket))
      return Failed("the instant {} has been rolled back or overtaken", change.ticket);
    HR_ASSIGN(const CommitMetadata commit, Describe(change));

    Action action{change.ticket,
                  RetiresGroups(change.operation) || !commit.replaced_groups.empty()};
    const auto begun = std::ranges::find(timeline_.pending, change.ticket, &Action::instant);
    if (begun->replaces != action.replaces || !reserved_.contains(change.ticket)) {
      HR_TRY(Begin(action));
      HR_TRY(RemoveMarkers(*store_, {action.instant, !action.replaces}));
    }
    // This commit would reveal the files of earlier ones that failed.
    HR_TRY(RollBackPending([&](const Action& other) { return other.instant < change.ticket; }));
    HR_TRY(Configure(change.layout, false));

    const std::string json = commit.ToJson(action);
    HR_TRY(lease_->Confirm());
    HR_ASSIGN(const bool was_free, store_->CreateIfAbsent(action.completed_path(), json));
    if (!was_free) return false;
    reserved_.erase(change.ticket);
    action.bytes = json.size();
    HR_TRY(view_.Apply(action, commit));
    if (view_.needs_summary()) HR_TRY(view_.WriteSummary(*store_));
    return true;
  }

  Status Expire(Instant cutoff) override {
    HR_ASSIGN(const Timeline timeline, Timeline::List(*store_));
    HR_ASSIGN(const Action* oldest, OldestToKeep(*store_, timeline, cutoff));
    if (oldest == nullptr) return {};
    HR_TRY(Confirm());
    HR_TRY(CheckWritable(Operation::kCompact));
    // It takes over the row counts and key ranges that the old commits hold.
    HR_TRY(view_.WriteSummary(*store_));
    return ExpireBefore(*store_, timeline, *oldest);
  }

 private:
  Status Load(std::string text) {
    TableConfig config(std::move(text));
    HR_TRY(config.CheckReadable());
    HR_ASSIGN(view_, FileView::Load(*store_, config, timeline_));
    config_ = std::move(config);
    keeps_any_partition_text_ = config_.keeps_any_partition_text();
    return {};
  }

  /// Makes sure that we are the writer, and have seen all that others did.
  Status Confirm() {
    if (!lease_) return Claim();
    HR_TRY(lease_->Confirm());
    return Refresh();
  }

  Result<CommitRecord> RecordOf(const Action& action) {
    HR_ASSIGN(const CommitMetadata commit, CommitMetadata::Read(*store_, action));
    const int64_t superseded = std::ranges::count_if(
        commit.written, [](const WrittenFile& file) { return !file.previous.empty(); });
    return CommitRecord{.commit = action.instant,
                        .time = action.completed,
                        .operation = commit.operation,
                        .files_added = std::ssize(commit.written),
                        .files_removed = superseded + std::ssize(commit.replaced_groups),
                        .rows_added = superseded == 0 ? commit.rows_added : -1};
  }

  /// The properties cannot change in one step with a commit.
  Status CheckLayout(Operation operation, const TableLayout& layout) const {
    if (config_.text().empty() || (config_.is_ours() && !current().exists())) return {};
    const TableLayout present =
        current().exists() ? current().layout : config_.LayoutWith(layout.schema);
    if (layout.partitions != present.partitions) {
      // Readers find partitions by their folders, so even old ones would mislead them.
      HR_ASSIGN(const auto entries, store_->List("", {.recursive = true}));
      const auto is_mark = [](const StoredEntry& entry) {
        return entry.path.ends_with(kPartitionMark);
      };
      if (!config_.is_ours() || std::ranges::any_of(entries, is_mark)) {
        return Failed("a Hudi table's partition columns cannot change")
            .Hint("write to a new table instead");
      }
    }
    const bool keeps_old_keys = config_.fills_meta_columns() && !current().files.empty() &&
                                operation != Operation::kOverwrite &&
                                operation != Operation::kRestore;
    if (layout.key != present.key && (!config_.is_ours() || keeps_old_keys)) {
      return Failed("the table's record key, `{}`, cannot change", Join(present.key, ","))
          .Hint("write to a new table instead");
    }
    return {};
  }

  /// Brings the properties in line with `layout`, unless they are another program's.
  Status Configure(const TableLayout& layout, bool is_new) {
    if (!config_.text().empty() && !config_.is_ours()) return {};
    std::string schema = current().exists() ? config_.first_schema() : "";
    if (schema.empty() && layout.schema) {
      HR_ASSIGN(schema, DescribeSchema(*layout.schema, ""));
    }
    const std::string name =
        is_new ? AvroName(store_->uri().substr(store_->uri().rfind('/') + 1)) : config_.name();
    const std::string text = TableConfig::Describe(
        name, layout, schema,
        is_new ? always_fills_meta_columns_ || !layout.key.empty() : config_.fills_meta_columns());
    if (text == config_.text()) return {};
    HR_TRY(store_->Write(kConfigPath, text));
    return Load(text);
  }

  Status Begin(const Action& action) {
    HR_TRY(store_->Write(action.requested_path(), ""));
    return store_->Write(action.inflight_path(), "");
  }

  /// Hudi lists only the folders that have this file.
  Status MarkPartition(const std::string& folder, const std::string& instant) const {
    const std::scoped_lock lock(marked_mutex_);
    if (marked_.contains(folder)) return {};
    const std::string path = PathIn(folder, kPartitionMark);
    HR_ASSIGN(const std::optional<std::string> present, store_->Read(path));
    if (!present) {
      const int64_t depth = folder.empty() ? 0 : std::ranges::count(folder, '/') + 1;
      HR_TRY(
          store_->Write(path, fmt::format("commitTime={}\npartitionDepth={}\n", instant, depth)));
    }
    marked_.insert(folder);
    return {};
  }

  template <typename Choose>
  Status RollBackPending(Choose choose) {
    std::vector<Action> chosen;
    for (const Action& action : timeline_.pending) {
      if (!action.has_plan && choose(action)) chosen.push_back(action);
    }
    return RollBack(*store_, chosen);
  }

  Result<CommitMetadata> Describe(const Change& change) const {
    CommitMetadata commit{.operation = OperationType(change.operation), .note = change.note};
    HR_ASSIGN(commit.schema, DescribeSchema(*change.layout.schema, view_.avro_schema()));
    std::set<std::string_view> groups;
    for (const FilePtr& file : change.added) {
      const std::optional<BaseFileName> name = BaseFileName::Parse(file->path);
      if (!name || name->instant != change.ticket || !groups.insert(name->group).second) {
        return Failed("{} cannot be a base file of the instant {}", file->path, change.ticket);
      }
      WrittenFile& written = commit.written.emplace_back(WrittenFile{*file});
      std::erase_if(written.file.stats, [&](const auto& column) {
        return std::ranges::count(change.layout.key, column.first) == 0;
      });
      if (const FilePtr previous = view_.FileOf(name->group)) {
        written.previous = BaseFileName::Parse(previous->path)->instant;
      }
    }
    for (const FilePtr& file : change.removed) {
      const std::string_view group = BaseFileName::Parse(file->path)->group;
      if (!groups.contains(group)) commit.replaced_groups.emplace_back(group);
    }
    return commit;
  }

  std::shared_ptr<Store> store_;
  bool always_fills_meta_columns_;
  TableConfig config_;
  /// A copy for the lanes, which ask while a commit is being made.
  std::atomic<bool> keeps_any_partition_text_ = true;
  FileView view_;
  /// As of the last Refresh. It starts before any pending action.
  Timeline timeline_;
  /// What History has read, by instant.
  std::map<std::string, CommitRecord> records_;

  std::unique_ptr<Lease> lease_;
  std::set<std::string> reserved_;
  std::string last_ticket_;
  mutable std::atomic<uint32_t> tasks_ = 0;
  mutable std::mutex marked_mutex_;
  mutable std::set<std::string> marked_;
};

Result<std::unique_ptr<TableLog>> Open(const std::string& location, const Options& options) {
  if (location.empty()) return BadUsage("a Hudi table needs a `path`");
  HR_ASSIGN(std::shared_ptr<Store> store, OpenStore(location));
  return std::make_unique<HudiLog>(std::move(store), options.Text("meta_columns") == "always");
}

}  // namespace
}  // namespace headrace::tables::hudi

namespace headrace::tables {

TableFormat HudiFormat() {
  return {.name = "hudi", .title = "Hudi", .options = hudi::kOptions, .open = hudi::Open};
}

}  // namespace headrace::tables
