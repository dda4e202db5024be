#include "tables/iceberg/metadata.h"

#include <fmt/compile.h>

#include <ranges>
#include <set>
#include <unordered_map>

#include "core/text.h"
#include "tables/iceberg/schema.h"
#include "tables/iceberg/transforms.h"

namespace headrace::tables::iceberg {
namespace {

Instant TimeOf(const Json& entry) {
  return Instant(std::chrono::milliseconds(entry.at("timestamp-ms").get<int64_t>()));
}

SnapshotPtr ParseSnapshot(const Json& snapshot) {
  return std::make_shared<SnapshotInfo>(
      SnapshotInfo{.id = snapshot.at("snapshot-id"),
                   .parent = NumberOr(snapshot, "parent-snapshot-id", -1),
                   .sequence = NumberOr(snapshot, "sequence-number", 0),
                   .time = TimeOf(snapshot),
                   .manifest_list = snapshot.at("manifest-list"),
                   .schema_id = NumberOr(snapshot, "schema-id", -1),
                   .summary = Member(snapshot, "summary"),
                   .text = Dump(snapshot)});
}

void RemoveSnapshots(const std::set<int64_t>& ids, Metadata& metadata) {
  std::erase_if(metadata.snapshots,
                [&](const SnapshotPtr& each) { return ids.contains(each->id); });
  // A gap in the log would have a reader take the wrong snapshot for the time of the gap.
  auto& turns = metadata.turns;
  const auto gap = std::ranges::find_if(
      turns.rbegin(), turns.rend(), [&](const auto& turn) { return ids.contains(turn.snapshot); });
  turns.erase(turns.begin(), gap.base());
  for (const char* list : {"statistics", "partition-statistics"}) {
    if (!Member(metadata.members, list).is_array()) continue;
    std::erase_if(metadata.members[list].get_ref<Json::array_t&>(),
                  [&](const Json& each) { return ids.contains(each.at("snapshot-id")); });
  }
}

}  // namespace

const Json& Member(const Json& object, std::string_view name) {
  static const Json kAbsent;
  const auto found = object.find(name);
  return found != object.end() ? *found : kAbsent;
}

int64_t NumberOr(const Json& object, std::string_view name, int64_t otherwise) {
  const Json& member = Member(object, name);
  if (member.is_number_integer()) return member;
  if (!member.is_string()) return otherwise;
  return static_cast<int64_t>(ParseCount(member.get_ref<const std::string&>()).value_or(otherwise));
}

Json Spec::Print() const {
  Json printed = Json::array();
  for (const SpecField& field : fields) {
    printed.push_back({{"source-id", field.source_id},
                       {"field-id", field.id},
                       {"name", field.name},
                       {"transform", field.transform}});
  }
  return {{"spec-id", id}, {"fields", std::move(printed)}};
}

Metadata Metadata::Blank(const std::string& uuid, const std::string& location) {
  Json members =
      Json::parse(R"({"format-version": 2, "last-sequence-number": 0, "last-column-id": 0,
      "last-partition-id": 999, "schemas": [], "partition-specs": [], "sort-orders": []})");
  members["table-uuid"] = uuid;
  members["location"] = location;
  return {.members = std::move(members)};
}

Result<Metadata> Metadata::Parse(Json members) {
  if (const Json& version = members.at("format-version"); version != 2) {
    return Failed("Iceberg format version {} is not supported", Dump(version))
        .Hint("only tables of version 2 can be used");
  }
  if (Member(members, "properties").contains("encryption.key-id"))
    return Failed("encryption is not supported");
  Metadata metadata;
  for (const Json& each : Member(members, "snapshots"))
    metadata.snapshots.push_back(ParseSnapshot(each));
  for (const Json& each : Member(members, "snapshot-log"))
    metadata.turns.push_back({each.at("snapshot-id"), TimeOf(each)});
  members.erase("snapshots");
  members.erase("snapshot-log");
  metadata.members = std::move(members);
  if (metadata.schema().is_null()) return Failed("its metadata lacks the current schema");
  if (metadata.Number("current-snapshot-id") != -1 && !metadata.head())
    return Failed("its metadata lacks the current snapshot");
  return metadata;
}

std::string Metadata::Print() const {
  std::string text = Dump(members);
  const auto close_list = [&] {
    if (text.ends_with(',')) text.pop_back();
    text += ']';
  };
  text.pop_back();
  if (!snapshots.empty())
    text.reserve(text.size() + (snapshots.size() * (snapshots.back()->text.size() + 128)));
  text += R"(,"snapshots":[)";
  for (const SnapshotPtr& snapshot : snapshots) text.append(snapshot->text) += ',';
  close_list();
  text += R"(,"snapshot-log":[)";
  for (const Turn& turn : turns) {
    fmt::format_to(std::back_inserter(text),
                   FMT_COMPILE(R"({{"snapshot-id":{},"timestamp-ms":{}}},)"), turn.snapshot,
                   turn.time.time_since_epoch().count());
  }
  close_list();
  text += '}';
  return text;
}

void Metadata::Apply(const Json& update) {
  const std::string action = update.at("action");
  // -1 stands for the one that was added last.
  const auto choose = [&](const char* member, const char* list, const char* key, const Json& id) {
    members[member] = id == -1 ? members[list].back().at(key) : id;
  };
  if (action == "add-schema") {
    members["schemas"].push_back(update.at("schema"));
    members["last-column-id"] = update.at("last-column-id");
  } else if (action == "set-current-schema") {
    choose("current-schema-id", "schemas", "schema-id", update.at("schema-id"));
  } else if (action == "add-spec") {
    members["partition-specs"].push_back(update.at("spec"));
    for (const Json& field : update["spec"].at("fields")) {
      members["last-partition-id"] =
          std::max(Number("last-partition-id"), field.at("field-id").get<int64_t>());
    }
  } else if (action == "set-default-spec") {
    choose("default-spec-id", "partition-specs", "spec-id", update.at("spec-id"));
  } else if (action == "add-sort-order") {
    members["sort-orders"].push_back(update.at("sort-order"));
  } else if (action == "set-default-sort-order") {
    choose("default-sort-order-id", "sort-orders", "order-id", update.at("sort-order-id"));
  } else if (action == "add-snapshot") {
    members["last-sequence-number"] =
        snapshots.emplace_back(ParseSnapshot(update.at("snapshot")))->sequence;
  } else if (action == "set-snapshot-ref") {
    // We move only the main branch, and only to the snapshot that we have just added.
    members["refs"]["main"]["type"] = "branch";
    members["refs"]["main"]["snapshot-id"] = members["current-snapshot-id"] = snapshots.back()->id;
    turns.push_back({snapshots.back()->id, snapshots.back()->time});
  } else if (action == "set-properties") {
    members["properties"].update(update.at("updates"));
  } else if (action == "remove-snapshots") {
    RemoveSnapshots(update.at("snapshot-ids"), *this);
  }
}

std::string Metadata::location() const {
  std::string location = members.at("location");
  while (location.ends_with('/')) location.pop_back();
  return location;
}

SnapshotPtr Metadata::FindSnapshot(int64_t id) const {
  for (const SnapshotPtr& snapshot : std::views::reverse(snapshots)) {
    if (snapshot->id == id) return snapshot;
  }
  return nullptr;
}

std::vector<SnapshotPtr> Metadata::Ancestry(int64_t id) const {
  std::unordered_map<int64_t, SnapshotPtr> unvisited;
  for (const SnapshotPtr& snapshot : snapshots) unvisited[snapshot->id] = snapshot;
  std::vector<SnapshotPtr> line;
  while (auto node = unvisited.extract(id))
    id = line.emplace_back(std::move(node.mapped()))->parent;
  return line;
}

const Json& Metadata::Find(std::string_view list, std::string_view key, int64_t id) const {
  static const Json kAbsent;
  for (const Json& item : Member(members, list)) {
    if (Member(item, key) == id) return item;
  }
  return kAbsent;
}

Result<Spec> Metadata::FindSpec(int64_t id) const {
  const Json& listed = Find("partition-specs", "spec-id", id);
  if (listed.is_null()) return Failed("its metadata lacks partition spec {}", id);
  Spec spec{.id = static_cast<int>(id)};
  for (const Json& each : listed.at("fields")) {
    SpecField field{.source_id = each.at("source-id"),
                    .id = each.at("field-id"),
                    .name = each.at("name"),
                    .transform = each.at("transform")};
    // An old spec can name a column that has been dropped since.
    const Json* source = FindField(schema(), field.source_id);
    for (const Json& earlier :
         std::views::reverse(members.at("schemas").get_ref<const Json::array_t&>())) {
      if (source == nullptr) source = FindField(earlier, field.source_id);
    }
    if (source != nullptr && source->at("type").is_string())
      field.type = TransformedType(field.transform, ScalarNamed(source->at("type")));
    spec.fields.push_back(std::move(field));
  }
  return spec;
}

Proposal::Proposal(Metadata base) : result(std::move(base)) {
  if (result.exists()) {
    Require("assert-table-uuid", "uuid", "table-uuid");
    return;
  }
  requirements.push_back({{"type", "assert-create"}});
  Update({{"action", "assign-uuid"}, {"uuid", result.members["table-uuid"]}});
  Update({{"action", "upgrade-format-version"}, {"format-version", 2}});
  Update({{"action", "set-location"}, {"location", result.location()}});
}

void Proposal::Update(Json update) {
  result.Apply(update);
  updates.push_back(std::move(update));
}

void Proposal::Require(std::string_view type, std::string_view name, std::string_view member) {
  requirements.push_back({{"type", type}, {name, Member(result.members, member)}});
}

void Proposal::RequireRef(const std::string& name, const Json& snapshot_id) {
  requirements.push_back(
      {{"type", "assert-ref-snapshot-id"}, {"ref", name}, {"snapshot-id", snapshot_id}});
}

}  // namespace headrace::tables::iceberg
