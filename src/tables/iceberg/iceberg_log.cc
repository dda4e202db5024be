// Iceberg, format version 2, as a TableLog.

#include <arrow/api.h>

#include <ranges>
#include <set>

#include "core/text.h"
#include "net/http_client.h"
#include "tables/ascending_id.h"
#include "tables/iceberg/commit.h"
#include "tables/iceberg/expiry.h"
#include "tables/iceberg/schema.h"
#include "tables/iceberg/transforms.h"

namespace headrace::tables {
namespace iceberg {
namespace {

constexpr auto kOptions = JoinOptions(
    std::to_array<Option>({
        {.name = "catalog",
         .type = OptionType::kText,
         .help = "The URL of an Iceberg REST catalog, without `/v1`."},
        {.name = "table",
         .type = OptionType::kText,
         .help = "The table in that catalog, as `namespace.name`."},
        {.name = "warehouse",
         .type = OptionType::kText,
         .help = "The warehouse, for a catalog that has several."},
        {.name = "token", .type = OptionType::kSecret, .help = "A bearer token for the catalog."},
    }),
    kHttpOptions);

constexpr std::string_view kReading = "its metadata is not valid";
/// Stands for a table that has no snapshot yet.
constexpr std::string_view kNoSnapshot = "0";

std::shared_ptr<arrow::Field> ColumnWithId(const arrow::Schema& schema, int id) {
  const auto found = std::ranges::find_if(schema.fields(),
                                          [&](const auto& field) { return FieldId(*field) == id; });
  return found != schema.fields().end() ? *found : nullptr;
}

const Json& NameMapping(const Metadata& table) {
  return Member(table.properties(), "schema.name-mapping.default");
}

/// A snapshot's files, in the terms of one schema and one spec.
struct View {
  Snapshot snapshot{};
  /// Has the fields of the layout: those that we could write.
  Spec spec{};
  std::vector<ManifestPtr> manifests{};
};

/// For each field of `wanted`, where a file of `spec` has its value. Empty if it lacks any.
std::vector<size_t> PlacesIn(const Spec& spec, const Spec& wanted) {
  std::vector<size_t> places;
  for (const SpecField& field : wanted.fields) {
    const auto same = std::ranges::find_if(
        spec.fields, [&](const SpecField& other) { return field.DividesLike(other); });
    if (same == spec.fields.end()) return {};
    places.push_back(same - spec.fields.begin());
  }
  return places;
}

Status CheckReadable(const ManifestContent& content) {
  if (content.manifest.lists_deletes && content.live_files() > 0) {
    return Failed("delete files (merge-on-read) are not supported")
        .Hint("have the program that wrote them rewrite the data files");
  }
  for (const Entry& entry : content.entries) {
    if (!entry.is_live()) continue;
    if (entry.file->is_encrypted) return Failed("encryption is not supported");
    if (Lowercase(entry.file->format) != "parquet")
      return Failed("{} data files are not supported", Printable(entry.file->format));
  }
  return {};
}

class IcebergLog final : public TableLog {
 public:
  explicit IcebergLog(std::unique_ptr<Catalog> catalog) : catalog_(std::move(catalog)) {}

  Status Refresh() override {
    return Guarded(kReading, [&]() -> Status {
      HR_ASSIGN(const MetadataPtr newest, catalog_->Load());
      return newest == table_ && is_view_whole_ ? Status() : Advance(newest, std::nullopt);
    });
  }

  const Snapshot& current() const override { return view_.snapshot; }
  const std::shared_ptr<Store>& store() const override { return catalog_->store(); }

  Result<Snapshot> At(const std::string& commit) override {
    if (commit == current().commit) return current();
    if (commit == kNoSnapshot) return Snapshot{.commit = commit, .layout = current().layout};
    const auto found = std::ranges::find_if(table_->snapshots, [&](const SnapshotPtr& each) {
      return std::to_string(each->id) == commit;
    });
    if (found == table_->snapshots.end())
      return Failed("it has no snapshot {}, or that has expired", Printable(commit));
    return Guarded(kReading, [&] { return ReadEarlier(**found); });
  }

  Result<std::vector<CommitRecord>> History() override {
    std::vector<CommitRecord> history;
    const std::vector<SnapshotPtr> line = table_->Ancestry(table_->Number("current-snapshot-id"));
    for (const SnapshotPtr& snapshot : std::views::reverse(line)) {
      const Json& operation = Member(snapshot->summary, "operation");
      // Writers leave out a count that is zero.
      const auto count = [&](std::string_view name) {
        return NumberOr(snapshot->summary, name,
                        snapshot->summary.contains("total-records") ? 0 : -1);
      };
      history.push_back({.commit = std::to_string(snapshot->id),
                         .time = snapshot->time,
                         .operation = operation.is_string() ? operation.get<std::string>() : "",
                         .files_added = count("added-data-files"),
                         .files_removed = count("deleted-data-files"),
                         .rows_added = count("added-records")});
    }
    return history;
  }

  Status CheckWritable(Operation operation) const override {
    if (!table_->exists()) return {};
    if (!folder_.is_at_location()) {
      return Failed("its metadata places it in {}", Printable(folder_.location()))
          .Hint("an Iceberg table that has been moved or copied cannot be written to");
    }
    return Guarded(kReading, [&] { return CheckSpecs(operation); });
  }

  bool Promotes(const arrow::DataType& from, const arrow::DataType& to) const override {
    return IsPromotion(from, to);
  }

  SchemaPtr Adopt(const SchemaPtr& schema) const override {
    SchemaPtr numbered = AssignFieldIds(*schema, current().layout.schema,
                                        static_cast<int>(table_->Number("last-column-id")));
    if (NameMapping(*table_).is_null()) return numbered;
    // Files without ids may have a dropped column under the name of a new one.
    const Result<Json> printed = PrintSchema(*numbered, nullptr);
    const Result<SchemaPtr> mapped =
        printed.ok() ? ParseSchema(*printed, NameMapping(*table_)) : printed.status();
    return mapped.ok() ? *mapped : numbered;
  }

  Result<ArrayPtr> Transform(const PartitionField& field, const ArrayPtr& column) const override {
    return ApplyTransform(field.transform, *column);
  }

  Result<DataFile> NameFile(const NewFile& file) const override {
    DataFile named{
        .path = fmt::format("data/{}{}-{}.parquet", file.folder, file.ticket, UniqueId()),
        .partition = file.partition};
    // What remains of a file of an older spec stays under that spec.
    if (file.replaces != nullptr && file.partition.size() != file.layout.partitions.size())
      named.extra = file.replaces->extra;
    return named;
  }

  Status Claim() override {
    HR_TRY(Guarded(kReading, [&] { return catalog_->PrepareToWrite(); }));
    return Refresh();
  }

  Status Recover() override { return catalog_->Repair(); }

  Result<std::string> Reserve(Operation /*operation*/, const TableLayout& /*layout*/) override {
    return AscendingId();
  }

  Result<bool> Commit(const Change& change) override {
    return Guarded(kReading, [&]() -> Result<bool> {
      if (!table_->exists()) HR_TRY(CheckFilesAreHere(change));
      HR_ASSIGN(PreparedCommit commit, PrepareCommit(*table_, view_.manifests, folder_, change));
      const int64_t snapshot = commit.proposal.snapshot;
      HR_ASSIGN(const MetadataPtr next, catalog_->Commit(std::move(commit.proposal)));
      if (!next) {
        for (const std::string& uri : commit.written) HR_TRY(folder_.Remove(uri));
        return false;
      }
      const bool is_newest = next->Number("current-snapshot-id") == snapshot;
      HR_TRY(Advance(next, is_newest ? std::optional(std::move(commit.manifests)) : std::nullopt));
      return true;
    });
  }

  Status Expire(Instant cutoff) override {
    HR_TRY(Refresh());
    // `gc.enabled` is how a table says that it shares its files.
    const Json& collects = Member(table_->properties(), "gc.enabled");
    if (collects.is_string() && Lowercase(collects.get<std::string>()) == "false") return {};
    if (!table_->exists() || !folder_.is_at_location() || !catalog_->knows_all_versions())
      return {};
    HR_TRY(Guarded(kReading, [&] { return ExpireSnapshots(*catalog_, *table_, folder_, cutoff); }));
    HR_TRY(Refresh());
    return catalog_->RemoveOldVersions(cutoff);
  }

 private:
  /// `manifests` are those of its current snapshot, if they are at hand.
  Status Advance(const MetadataPtr& next, std::optional<std::vector<ManifestPtr>> manifests) {
    const MetadataPtr before = std::exchange(is_view_whole_, false) ? table_ : nullptr;
    const auto is_same = [&](std::string_view member) {
      return before && Member(before->members, member) == Member(next->members, member);
    };
    const bool is_same_table = is_same("table-uuid") && is_same("location");
    if (!is_same_table) folder_ = Folder(store(), next->location());
    const bool is_same_layout = is_same_table && is_same("current-schema-id") &&
                                is_same("default-spec-id") &&
                                NameMapping(*before) == NameMapping(*next);

    const SnapshotPtr head = next->head();
    if (!manifests && head) {
      const bool is_same_head = is_same_table && is_same("current-snapshot-id");
      HR_ASSIGN(manifests, is_same_head ? view_.manifests : ReadManifests(*head));
    }
    if (!next->exists()) {
      view_ = {};
    } else {
      if (!is_same_layout) {
        HR_ASSIGN(view_, EmptyView(*next, next->schema(), next->Number("default-spec-id")));
      }
      HR_TRY(ShowFiles(*next, std::move(manifests).value_or(std::vector<ManifestPtr>()), view_));
      view_.snapshot.commit = head ? std::to_string(head->id) : std::string(kNoSnapshot);
      view_.snapshot.note = NumberOr(next->properties(), kNoteKey, 0);
    }
    table_ = next;
    is_view_whole_ = true;
    return {};
  }

  /// Reads only those that the current snapshot does not have.
  Result<std::vector<ManifestPtr>> ReadManifests(const SnapshotInfo& snapshot) const {
    std::map<std::string_view, ManifestPtr> known;
    for (const ManifestPtr& content : view_.manifests) known[content->manifest.uri] = content;
    HR_ASSIGN(const std::vector<Manifest> listed, folder_.ReadList(snapshot));
    std::vector<ManifestPtr> manifests;
    for (const Manifest& manifest : listed) {
      ManifestPtr& content = manifests.emplace_back(known[manifest.uri]);
      if (content) continue;
      HR_ASSIGN(content, folder_.ReadManifest(manifest));
      HR_TRY(CheckReadable(*content));
    }
    return manifests;
  }

  static Result<View> EmptyView(const Metadata& table, const Json& schema, int64_t spec_id) {
    View view;
    TableLayout& layout = view.snapshot.layout;
    HR_ASSIGN(layout.schema, ParseSchema(schema, NameMapping(table)));
    HR_ASSIGN(view.spec, table.FindSpec(spec_id));
    std::erase_if(view.spec.fields, [&](const SpecField& field) {
      return !field.type || !ColumnWithId(*layout.schema, field.source_id);
    });
    for (const SpecField& field : view.spec.fields) {
      layout.partitions.push_back({ColumnWithId(*layout.schema, field.source_id)->name(),
                                   field.transform == kIdentity ? "" : field.transform});
    }
    return view;
  }

  /// Changes the view's files by the difference between its manifests and these.
  Status ShowFiles(const Metadata& table, std::vector<ManifestPtr> manifests, View& view) const {
    const std::set<ManifestPtr> before(view.manifests.begin(), view.manifests.end());
    const std::set<ManifestPtr> after(manifests.begin(), manifests.end());
    std::map<std::string, FilePtr>& files = view.snapshot.files;
    // Most files of a manifest that has gone are in a new one.
    std::map<std::string, FilePtr> unlisted;
    for (const ManifestPtr& content : before) {
      if (after.contains(content)) continue;
      for (const Entry& entry : content->entries) {
        if (entry.is_live()) unlisted.insert(files.extract(folder_.PathOf(entry.file->uri)));
      }
    }
    for (const ManifestPtr& content : manifests) {
      if (before.contains(content) || content->live_files() == 0) continue;
      HR_ASSIGN(const Spec spec, table.FindSpec(content->manifest.spec_id));
      const std::vector<size_t> places = PlacesIn(spec, view.spec);
      for (const Entry& entry : content->entries) {
        if (!entry.is_live()) continue;
        const ListedFile& listed = *entry.file;
        DataFile file{
            .path = folder_.PathOf(listed.uri), .rows = listed.rows, .bytes = listed.bytes};
        if (files.contains(file.path))
          return Failed("it lists the file {} twice", Printable(file.path));
        if (files.insert(unlisted.extract(file.path)).inserted) continue;
        for (const size_t place : places) file.partition.push_back(listed.partition.at(place));
        file.stats = DecodeMetrics(listed.metrics, *view.snapshot.layout.schema);
        file.extra = PartitionUnder(spec.id, listed.partition);
        FilePtr& slot = files[file.path];
        slot = std::make_shared<DataFile>(std::move(file));
      }
    }
    view.manifests = std::move(manifests);
    return {};
  }

  Result<Snapshot> ReadEarlier(const SnapshotInfo& snapshot) const {
    HR_ASSIGN(std::vector<ManifestPtr> manifests, ReadManifests(snapshot));
    // Other writers do not say which spec was the default, and put their newest manifest first.
    const int64_t spec_id =
        NumberOr(snapshot.summary, kSpecKey,
                 manifests.empty() ? view_.spec.id : manifests[0]->manifest.spec_id);
    const Json& schema = table_->Find("schemas", "schema-id", snapshot.schema_id);
    HR_ASSIGN(View view, EmptyView(*table_, schema.is_null() ? table_->schema() : schema, spec_id));
    HR_TRY(ShowFiles(*table_, std::move(manifests), view));
    view.snapshot.commit = std::to_string(snapshot.id);
    view.snapshot.note = NumberOr(snapshot.summary, kNoteKey, NoteAfter(snapshot));
    return std::move(view.snapshot);
  }

  /// What our next commit found. Looking forward works when the snapshots before have expired.
  int64_t NoteAfter(const SnapshotInfo& snapshot) const {
    const SnapshotInfo* next = nullptr;
    for (const SnapshotPtr& each : table_->snapshots) {
      if (each->sequence <= snapshot.sequence || !each->summary.contains(kEarlierNoteKey)) continue;
      if (next == nullptr || each->sequence < next->sequence) next = each.get();
    }
    return next != nullptr ? NumberOr(next->summary, kEarlierNoteKey, 0) : current().note;
  }

  Status CheckSpecs(Operation operation) const {
    std::set<int> ids = {view_.spec.id};
    for (const ManifestPtr& content : view_.manifests) {
      if (operation != Operation::kAppend && content->live_files() > 0)
        ids.insert(content->manifest.spec_id);
    }
    for (const int id : ids) {
      HR_ASSIGN(const Spec spec, table_->FindSpec(id));
      for (const SpecField& field : spec.fields) {
        if (field.type &&
            (id != view_.spec.id || ColumnWithId(*current().layout.schema, field.source_id)))
          continue;
        return Failed("the partition field `{}` ({}) is not supported for writing",
                      Printable(field.name), Printable(field.transform))
            .Hint(
                "its source must be a top-level column, and its values booleans, whole numbers, "
                "dates, timestamps or text");
      }
    }
    return {};
  }

  /// A catalog may choose another place each time that it stages a table.
  Status CheckFilesAreHere(const Change& change) const {
    if (change.added.empty()) return {};
    HR_ASSIGN(const auto file, store()->Open(change.added[0]->path));
    if (file) return {};
    return Failed("the files that were prepared for it are not in {}", store()->uri())
        .Hint("run again with --reset");
  }

  std::unique_ptr<Catalog> catalog_;
  MetadataPtr table_;
  Folder folder_;
  View view_;
  /// If not, the next Refresh starts afresh.
  bool is_view_whole_ = false;
};

Result<std::unique_ptr<Catalog>> OpenCatalog(const std::string& location, const Options& options) {
  if (options.Has("catalog")) return OpenRestCatalog(location, options);
  for (const char* name : {"table", "warehouse", "token"}) {
    if (options.Has(name))
      return BadUsage("the option `{}` needs `catalog` too", name).At(options.PlaceOf(name));
  }
  if (location.empty())
    return BadUsage("an Iceberg table needs a `path`, or a `catalog` and a `table`")
        .At(options.PlaceOf("catalog"));
  return OpenPathCatalog(location);
}

Result<std::unique_ptr<TableLog>> Open(const std::string& location, const Options& options) {
  HR_ASSIGN(std::unique_ptr<Catalog> catalog, OpenCatalog(location, options));
  return std::make_unique<IcebergLog>(std::move(catalog));
}

}  // namespace
}  // namespace iceberg

TableFormat IcebergFormat() {
  return {
      .name = "iceberg", .title = "Iceberg", .options = iceberg::kOptions, .open = iceberg::Open};
}

}  // namespace headrace::tables
