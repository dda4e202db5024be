#include "tables/iceberg/expiry.h"

#include <set>

namespace headrace::tables::iceberg {
namespace {

/// With the main branch, which older writers leave implicit.
Json AllRefs(const Metadata& table) {
  Json refs = Member(table.members, "refs");
  if (const SnapshotPtr head = table.head(); head && !refs.contains("main"))
    refs["main"] = {{"type", "branch"}, {"snapshot-id", head->id}};
  return refs;
}

std::set<int64_t> Retained(const Metadata& table, Instant cutoff) {
  std::set<int64_t> retained;
  for (const SnapshotPtr& snapshot : table.snapshots) {
    if (snapshot->time > cutoff) retained.insert(snapshot->id);
  }
  for (size_t i = 1; i < table.turns.size(); ++i) {
    if (table.turns[i].time > cutoff) retained.insert(table.turns[i - 1].snapshot);
  }
  for (const Json& ref : AllRefs(table)) {
    retained.insert(ref.at("snapshot-id").get<int64_t>());
    if (ref.at("type") != "branch") continue;
    const auto rule = [&](const std::string& name) {
      return NumberOr(ref, name, NumberOr(table.properties(), "history.expire." + name, 0));
    };
    const int64_t least = rule("min-snapshots-to-keep");
    const Instant oldest = Now() - std::chrono::milliseconds(rule("max-snapshot-age-ms"));
    const std::vector<SnapshotPtr> line = table.Ancestry(ref["snapshot-id"]);
    for (int64_t i = 1; i < std::ssize(line); ++i) {
      if (i >= least && line[i]->time <= oldest && line[i - 1]->time <= cutoff) break;
      retained.insert(line[i]->id);
    }
  }
  return retained;
}

/// The retained snapshots that could need a file of an expired one. A later one of ours needs
/// only what its parent does and what is new, so there is no need to read every manifest list.
std::vector<SnapshotPtr> PossibleHolders(const Metadata& table,
                                         const std::vector<SnapshotPtr>& expired) {
  const int64_t last_expired = std::ranges::max(expired, {}, &SnapshotInfo::sequence)->sequence;
  std::set<int64_t> retained;
  for (const SnapshotPtr& snapshot : table.snapshots) retained.insert(snapshot->id);
  std::vector<SnapshotPtr> holders = table.snapshots;
  std::erase_if(holders, [&](const SnapshotPtr& each) {
    return each->sequence > last_expired && retained.contains(each->parent) &&
           each->summary.contains(kNoteKey) && !each->summary.contains(kRestoreKey);
  });
  return holders;
}

/// By name.
Result<std::map<std::string, Manifest>> ManifestsOf(const std::vector<SnapshotPtr>& snapshots,
                                                    const Folder& folder) {
  std::map<std::string, Manifest> manifests;
  for (const SnapshotPtr& snapshot : snapshots) {
    HR_ASSIGN(const std::vector<Manifest> listed, folder.ReadList(*snapshot));
    for (const Manifest& manifest : listed)
      manifests.try_emplace(folder.PathOf(manifest.uri), manifest);
  }
  return manifests;
}

/// Their names, by path.
Result<std::map<std::string, std::string>> LiveFilesOf(
    const std::map<std::string, Manifest>& manifests, const Folder& folder) {
  std::map<std::string, std::string> files;
  for (const auto& [path, manifest] : manifests) {
    HR_ASSIGN(const ManifestPtr content, folder.ReadManifest(manifest));
    for (const Entry& entry : content->entries) {
      if (entry.is_live()) files.try_emplace(folder.PathOf(entry.file->uri), entry.file->uri);
    }
  }
  return files;
}

Status RemoveUnneededFiles(const Metadata& table, const std::vector<SnapshotPtr>& expired,
                           const Folder& folder) {
  HR_ASSIGN(const auto held, ManifestsOf(PossibleHolders(table, expired), folder));
  HR_ASSIGN(auto unheld, ManifestsOf(expired, folder));
  std::erase_if(unheld, [&](const auto& manifest) { return held.contains(manifest.first); });
  if (!unheld.empty()) {
    HR_ASSIGN(const auto needed, LiveFilesOf(held, folder));
    HR_ASSIGN(const auto candidates, LiveFilesOf(unheld, folder));
    for (const auto& [path, uri] : candidates) {
      if (!needed.contains(path)) HR_TRY(folder.Remove(uri));
    }
  }
  for (const auto& [path, manifest] : unheld) HR_TRY(folder.Remove(manifest.uri));
  for (const SnapshotPtr& snapshot : expired) HR_TRY(folder.Remove(snapshot->manifest_list));
  return {};
}

}  // namespace

Status ExpireSnapshots(Catalog& catalog, const Metadata& table, const Folder& folder,
                       Instant cutoff) {
  const std::set<int64_t> retained = Retained(table, cutoff);
  std::vector<SnapshotPtr> expired = table.snapshots;
  std::erase_if(expired, [&](const SnapshotPtr& each) { return retained.contains(each->id); });
  if (expired.empty()) return {};

  Proposal proposal(table);
  const Json refs = AllRefs(table);
  for (const auto& [name, ref] : refs.items()) proposal.RequireRef(name, ref.at("snapshot-id"));
  Json ids = Json::array();
  for (const SnapshotPtr& snapshot : expired) ids.push_back(snapshot->id);
  proposal.Update({{"action", "remove-snapshots"}, {"snapshot-ids", std::move(ids)}});
  HR_ASSIGN(const MetadataPtr after, catalog.Commit(std::move(proposal)));
  if (!after) return {};
  std::erase_if(expired,
                [&](const SnapshotPtr& each) { return after->FindSnapshot(each->id) != nullptr; });
  return expired.empty() ? Status() : RemoveUnneededFiles(*after, expired, folder);
}

}  // namespace headrace::tables::iceberg
