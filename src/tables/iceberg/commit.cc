#include "tables/iceberg/commit.h"

#include <arrow/api.h>

#include <bit>
#include <random>
#include <ranges>
#include <set>

#include "tables/iceberg/schema.h"
#include "tables/iceberg/transforms.h"

namespace headrace::tables::iceberg {
namespace {

/// This many manifests of one size become one, so a file is copied only a few times in all.
constexpr size_t kManifestsPerMerge = 8;
/// One with this many files is left as it is, which bounds what an upsert has to rewrite.
constexpr int64_t kFilesInLargeManifest = 512;

int64_t NextId(const Json& list, const char* key) {
  int64_t next = 0;
  for (const Json& item : list) next = std::max(next, NumberOr(item, key, 0) + 1);
  return next;
}

bool HasSources(const Json& schema, const Json& spec_or_order) {
  return std::ranges::all_of(Member(spec_or_order, "fields"), [&](const Json& field) {
    return FindField(schema, field.at("source-id")) != nullptr;
  });
}

Status ProposeSchema(const arrow::Schema& wanted, Proposal& proposal) {
  const Metadata& table = proposal.result;
  HR_ASSIGN(Json schema, PrintSchema(wanted, table.schema()));
  // Compared in our spelling, since others write `decimal(9,2)`.
  const auto is_same = [&](const Json& listed) {
    const Result<SchemaPtr> parsed = ParseSchema(listed, nullptr);
    if (!parsed.ok()) return false;
    const Result<Json> printed = PrintSchema(**parsed, listed);
    return printed.ok() && *printed == schema;
  };
  if (table.exists() && is_same(table.schema())) return {};
  const Json& schemas = table.members["schemas"];
  const auto earlier = std::ranges::find_if(schemas, is_same);
  const int64_t id = earlier != schemas.end() ? NumberOr(*earlier, "schema-id", 0) : -1;
  if (id == -1) {
    if (table.exists())
      proposal.Require("assert-last-assigned-field-id", "last-assigned-field-id", "last-column-id");
    schema["schema-id"] = NextId(schemas, "schema-id");
    const int64_t last_id =
        std::max<int64_t>(table.Number("last-column-id"), HighestFieldId(wanted.fields()));
    proposal.Update({{"action", "add-schema"}, {"schema", schema}, {"last-column-id", last_id}});
  }
  proposal.Update({{"action", "set-current-schema"}, {"schema-id", id}});
  return {};
}

Status ProposeSpec(const TableLayout& layout, Proposal& proposal) {
  const Metadata& table = proposal.result;
  const Json& specs = table.members["partition-specs"];
  Spec wanted{.id = static_cast<int>(NextId(specs, "spec-id"))};
  for (const PartitionField& field : layout.partitions) {
    const auto column = layout.schema->GetFieldByName(field.column);
    if (!column) return Failed("there is no column `{}` to partition by", field.column);
    const bool is_identity = field.transform.empty();
    wanted.fields.push_back(
        {.source_id = FieldId(*column),
         .name = is_identity
                     ? field.column
                     : field.column + '_' + field.transform.substr(0, field.transform.find('[')),
         .transform = is_identity ? std::string(kIdentity) : field.transform});
  }
  int64_t id = -1;
  for (const Json& listed : specs) {
    HR_ASSIGN(const Spec spec, table.FindSpec(listed.at("spec-id")));
    if (std::ranges::equal(spec.fields, wanted.fields, &SpecField::DividesLike)) {
      if (spec.id == table.Number("default-spec-id")) return {};
      id = spec.id;
    }
    for (SpecField& field : wanted.fields) {
      const auto same = std::ranges::find_if(
          spec.fields, [&](const SpecField& other) { return field.DividesLike(other); });
      if (same != spec.fields.end()) field = *same;
    }
  }
  if (id == -1) {
    if (!specs.empty())
      proposal.Require("assert-last-assigned-partition-id", "last-assigned-partition-id",
                       "last-partition-id");
    int last_id = static_cast<int>(table.Number("last-partition-id"));
    for (SpecField& field : wanted.fields) {
      if (field.id == 0) field.id = ++last_id;
    }
    proposal.Update({{"action", "add-spec"}, {"spec", wanted.Print()}});
  }
  proposal.Update({{"action", "set-default-spec"}, {"spec-id", id}});
  return {};
}

/// A new table is unsorted, and so is one that has lost a column of its order.
void ProposeOrder(Proposal& proposal) {
  const Metadata& table = proposal.result;
  const Json& order = table.Find("sort-orders", "order-id", table.Number("default-sort-order-id"));
  if (!order.is_null() && HasSources(table.schema(), order)) return;
  const bool is_listed = !table.Find("sort-orders", "order-id", 0).is_null();
  if (!is_listed)
    proposal.Update({{"action", "add-sort-order"},
                     {"sort-order", {{"order-id", 0}, {"fields", Json::array()}}}});
  proposal.Update({{"action", "set-default-sort-order"}, {"sort-order-id", is_listed ? 0 : -1}});
}

std::string_view OperationName(const Change& change) {
  if (change.operation == Operation::kCompact) return "replace";
  if (change.removed.empty()) return "append";
  return change.added.empty() ? "delete" : "overwrite";
}

void AddCounts(const std::vector<FilePtr>& files, std::string_view verb, std::string_view size_verb,
               Json& summary) {
  int64_t rows = 0;
  int64_t bytes = 0;
  for (const FilePtr& file : files) {
    rows += file->rows;
    bytes += file->bytes;
  }
  summary[fmt::format("{}-data-files", verb)] = std::to_string(files.size());
  summary[fmt::format("{}-records", verb)] = std::to_string(rows);
  summary[fmt::format("{}-files-size", size_verb)] = std::to_string(bytes);
}

class SnapshotWriter {
 public:
  SnapshotWriter(const Folder& folder, const Change& change, PreparedCommit& commit)
      : folder_(folder),
        change_(change),
        commit_(commit),
        table_(commit.proposal.result),
        default_spec_(static_cast<int>(table_.Number("default-spec-id"))) {
    std::random_device random;
    const int64_t updated = table_.Number("last-updated-ms");
    snapshot_ = {.id = std::uniform_int_distribution<int64_t>(1)(random),
                 .parent = table_.Number("current-snapshot-id"),
                 .sequence = table_.Number("last-sequence-number") + 1,
                 .time = std::max(Now(), Instant(std::chrono::milliseconds(updated)))};
  }

  /// Returns the snapshot as the metadata lists it.
  Result<Json> Write(const std::vector<ManifestPtr>& manifests) {
    AddFiles();
    HR_TRY(RemoveFiles(manifests));
    MergeSmallManifests();
    std::vector<ManifestPtr>& all = commit_.manifests;
    for (auto& [spec_id, entries] : pending_) HR_TRY(WriteManifests(spec_id, entries));
    all.insert(all.end(), kept_.begin(), kept_.end());
    HR_ASSIGN(const std::string list, EncodeManifestList(snapshot_, all));
    HR_ASSIGN(const std::string uri, WriteFile(fmt::format("snap-{}", snapshot_.id), list));
    Json listed = {{"snapshot-id", snapshot_.id},
                   {"sequence-number", snapshot_.sequence},
                   {"timestamp-ms", snapshot_.time.time_since_epoch().count()},
                   {"manifest-list", uri},
                   {"schema-id", table_.Number("current-schema-id")},
                   {"summary", Summary()}};
    if (snapshot_.parent != -1) listed["parent-snapshot-id"] = snapshot_.parent;
    return listed;
  }

 private:
  void AddFiles() {
    for (const FilePtr& file : change_.added) {
      // One that is restored, or is of an older spec, says how it is partitioned.
      const bool is_old = file->extra.is_object();
      auto listed = std::make_shared<ListedFile>(
          ListedFile{.uri = folder_.UriOf(file->path),
                     .partition = is_old ? file->extra.at("partition").get<std::vector<Value>>()
                                         : file->partition,
                     .rows = file->rows,
                     .bytes = file->bytes,
                     .metrics = EncodeMetrics(*file, *change_.layout.schema)});
      pending_[is_old ? file->extra.at("spec").get<int>() : default_spec_].push_back(
          {Entry::State::kAdded, snapshot_.id, snapshot_.sequence, snapshot_.sequence,
           std::move(listed)});
    }
  }

  Status RemoveFiles(const std::vector<ManifestPtr>& manifests) {
    std::set<std::string> removed;
    for (const FilePtr& file : change_.removed) removed.insert(file->path);
    const auto is_removed = [&](const Entry& entry) {
      return entry.is_live() && removed.contains(folder_.PathOf(entry.file->uri));
    };
    size_t found = 0;
    for (const ManifestPtr& content : manifests) {
      if (content->live_files() == 0) continue;
      if (removed.empty() || std::ranges::none_of(content->entries, is_removed)) {
        kept_.push_back(content);
        continue;
      }
      // Readers fail on a manifest whose spec has a column that the schema lacks.
      const int spec_id = content->manifest.spec_id;
      const bool lists_deleted =
          HasSources(table_.schema(), table_.Find("partition-specs", "spec-id", spec_id));
      for (Entry entry : content->entries) {
        if (!entry.is_live()) continue;
        entry.state = Entry::State::kExisting;
        if (is_removed(entry)) {
          ++found;
          if (!lists_deleted) continue;
          entry.state = Entry::State::kDeleted;
          entry.snapshot = snapshot_.id;
        }
        pending_[spec_id].push_back(std::move(entry));
      }
    }
    if (found < removed.size())
      return Failed("a file that the commit replaces is no longer in the table");
    return {};
  }

  /// Into the manifest that is being written anyway.
  void MergeSmallManifests() {
    constexpr int kBitsPerSize = std::bit_width(kManifestsPerMerge - 1);
    std::map<int, std::vector<ManifestPtr>> by_size;
    for (const ManifestPtr& content : kept_) {
      if (content->manifest.spec_id != default_spec_ ||
          content->live_files() >= kFilesInLargeManifest)
        continue;
      by_size[(std::bit_width(static_cast<uint64_t>(content->live_files())) - 1) / kBitsPerSize]
          .push_back(content);
    }
    for (const auto& [size, similar] : by_size) {
      if (similar.size() < kManifestsPerMerge) continue;
      for (const ManifestPtr& content : similar) {
        std::erase(kept_, content);
        for (const Entry& entry : content->entries) {
          if (entry.is_live())
            pending_[default_spec_].emplace_back(entry).state = Entry::State::kExisting;
        }
      }
    }
  }

  Status WriteManifests(int spec_id, const std::vector<Entry>& all) {
    HR_ASSIGN(const Spec spec, table_.FindSpec(spec_id));
    for (const SpecField& field : spec.fields) {
      if (!field.type)
        return Failed("the partition field `{}` ({}) is not supported for writing", field.name,
                      field.transform);
    }
    if (std::ranges::any_of(all, [&](const Entry& entry) {
          return entry.file->partition.size() != spec.fields.size();
        })) {
      return Failed("its partition spec changed while files were written for it");
    }
    const Json* schema = &table_.schema();
    for (const Json& earlier :
         std::views::reverse(table_.members["schemas"].get_ref<const Json::array_t&>())) {
      if (!HasSources(*schema, spec.Print())) schema = &earlier;
    }
    const size_t parts = std::max<size_t>(1, all.size() / (2 * kFilesInLargeManifest));
    for (size_t part = 0; part < parts; ++part) {
      std::vector<Entry> entries(all.begin() + (all.size() * part / parts),
                                 all.begin() + (all.size() * (part + 1) / parts));
      HR_ASSIGN(const std::string bytes, EncodeManifest(*schema, spec, entries));
      HR_ASSIGN(std::string uri,
                WriteFile(fmt::format("{}-m{}", snapshot_.id, commit_.manifests.size()), bytes));
      Manifest manifest{.uri = std::move(uri),
                        .bytes = std::ssize(bytes),
                        .spec_id = spec_id,
                        .sequence = snapshot_.sequence,
                        .snapshot = snapshot_.id,
                        .ranges = EncodeRanges(spec, entries)};
      commit_.manifests.push_back(
          std::make_shared<ManifestContent>(std::move(manifest), std::move(entries)));
    }
    return {};
  }

  Result<std::string> WriteFile(const std::string& stem, std::string_view bytes) {
    const std::string& uri =
        commit_.written.emplace_back(folder_.UriOf("metadata/" + stem + ".avro"));
    HR_TRY(folder_.Write(uri, bytes));
    return uri;
  }

  Json Summary() const {
    int64_t files = 0;
    int64_t rows = 0;
    int64_t bytes = 0;
    for (const ManifestPtr& content : commit_.manifests) {
      files += content->live_files();
      rows += content->live_rows();
      bytes += content->live_bytes;
    }
    Json summary = {{"operation", OperationName(change_)},
                    {"total-data-files", std::to_string(files)},
                    {"total-records", std::to_string(rows)},
                    {"total-files-size", std::to_string(bytes)},
                    {"total-delete-files", "0"},
                    {"total-position-deletes", "0"},
                    {"total-equality-deletes", "0"},
                    {kNoteKey, std::to_string(change_.note)},
                    {kEarlierNoteKey, std::to_string(NumberOr(table_.properties(), kNoteKey, 0))},
                    {kSpecKey, std::to_string(default_spec_)}};
    if (!change_.added.empty()) AddCounts(change_.added, "added", "added", summary);
    if (!change_.removed.empty()) AddCounts(change_.removed, "deleted", "removed", summary);
    if (change_.operation == Operation::kRestore) summary[kRestoreKey] = "true";
    return summary;
  }

  const Folder& folder_;
  const Change& change_;
  PreparedCommit& commit_;
  const Metadata& table_;
  int default_spec_;
  SnapshotInfo snapshot_;
  /// The entries of the new manifests, by spec.
  std::map<int, std::vector<Entry>> pending_;
  std::vector<ManifestPtr> kept_;
};

}  // namespace

Json PartitionUnder(int spec_id, const std::vector<Value>& partition) {
  return {{"spec", spec_id}, {"partition", partition}};
}

Result<PreparedCommit> PrepareCommit(const Metadata& base,
                                     const std::vector<ManifestPtr>& manifests,
                                     const Folder& folder, const Change& change) {
  PreparedCommit commit{.proposal = Proposal(base)};
  Proposal& proposal = commit.proposal;
  Json properties = {{kNoteKey, std::to_string(change.note)}};
  if (base.exists()) {
    const SnapshotPtr head = base.head();
    proposal.RequireRef("main", head ? Json(head->id) : Json());
    proposal.Require("assert-current-schema-id", "current-schema-id", "current-schema-id");
    proposal.Require("assert-default-spec-id", "default-spec-id", "default-spec-id");
  } else {
    properties[kRemoveOldVersionsKey] = "true";
  }
  HR_TRY(ProposeSchema(*change.layout.schema, proposal));
  HR_TRY(ProposeSpec(change.layout, proposal));
  ProposeOrder(proposal);

  HR_ASSIGN(const Json snapshot, SnapshotWriter(folder, change, commit).Write(manifests));
  proposal.snapshot = snapshot["snapshot-id"];
  proposal.Update({{"action", "add-snapshot"}, {"snapshot", snapshot}});
  // The branch keeps its rules for retention.
  Json branch = Member(Member(base.members, "refs"), "main");
  branch.update({{"action", "set-snapshot-ref"},
                 {"ref-name", "main"},
                 {"type", "branch"},
                 {"snapshot-id", proposal.snapshot}});
  proposal.Update(std::move(branch));
  proposal.Update({{"action", "set-properties"}, {"updates", std::move(properties)}});
  return commit;
}

}  // namespace headrace::tables::iceberg
