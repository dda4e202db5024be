#include "tables/hudi/cleaning.h"

#include <algorithm>
#include <set>

namespace headrace::tables::hudi {

Status RemoveMarkers(Store& store, const Action& action) {
  HR_TRY(store.Remove(action.inflight_path()));
  return store.Remove(action.requested_path());
}

Status RollBack(Store& store, std::span<const Action> actions) {
  if (actions.empty()) return {};
  HR_ASSIGN(const auto entries, ListBaseFiles(store));
  for (const Action& action : actions) {
    for (const StoredEntry& entry : entries) {
      if (BaseFileName::Parse(entry.path)->instant == action.instant) {
        HR_TRY(store.Remove(entry.path));
      }
    }
    // An action that was changing its kind can have the markers of both.
    HR_TRY(RemoveMarkers(store, {action.instant, !action.replaces}));
    HR_TRY(RemoveMarkers(store, action));
  }
  return {};
}

Result<const Action*> OldestToKeep(Store& store, const Timeline& timeline, Instant cutoff) {
  // A commit can go once the next has been in force since the cutoff.
  const auto can_take_over = [&](const Action& next) {
    return next.completed <= cutoff &&
           (timeline.savepoints.empty() || next.instant <= timeline.savepoints.front()) &&
           (timeline.pending.empty() || next.instant < timeline.pending.front().instant);
  };
  const std::vector<Action>& commits = timeline.completed;
  size_t oldest = 0;
  while (oldest + 1 < commits.size() && can_take_over(commits[oldest + 1])) ++oldest;
  // Another program's commit takes its note from the last of ours.
  for (size_t ours = oldest; ours > 0; --ours) {
    HR_ASSIGN(const CommitMetadata commit, CommitMetadata::Read(store, commits[ours]));
    if (commit.note != 0) return &commits[ours];
  }
  if (oldest == 0) return nullptr;
  HR_ASSIGN(const CommitMetadata first, CommitMetadata::Read(store, commits.front()));
  return first.note != 0 ? nullptr : &commits[oldest];
}

Status ExpireBefore(Store& store, const Timeline& timeline, const Action& oldest) {
  std::set<std::string, std::less<>> replaced;
  for (const Action& action : timeline.completed) {
    if (!action.replaces || action.instant > oldest.instant) continue;
    HR_ASSIGN(const CommitMetadata commit, CommitMetadata::Read(store, action));
    replaced.insert(commit.replaced_groups.begin(), commit.replaced_groups.end());
  }
  HR_ASSIGN(const auto entries, ListBaseFiles(store));
  // By group, and then by instant.
  std::map<std::string_view, std::multimap<std::string_view, const std::string*>> groups;
  for (const StoredEntry& entry : entries) {
    const BaseFileName name = *BaseFileName::Parse(entry.path);
    if (name.instant > oldest.instant) continue;
    if (timeline.IsCommitted(name.instant)) {
      groups[name.group].emplace(name.instant, &entry.path);
    } else {
      HR_TRY(store.Remove(entry.path));
    }
  }
  for (const auto& [group, versions] : groups) {
    const std::string_view live = replaced.contains(group) ? "" : versions.rbegin()->first;
    for (const auto& [instant, path] : versions) {
      if (instant != live) HR_TRY(store.Remove(*path));
    }
  }
  for (const Action& action : timeline.completed) {
    if (action.instant >= oldest.instant) break;
    // Markers that outlasted their commit would have it rolled back.
    HR_TRY(RemoveMarkers(store, action));
    HR_TRY(store.Remove(action.completed_path()));
  }
  return {};
}

}  // namespace headrace::tables::hudi
