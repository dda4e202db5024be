#include "tables/delta/expiry.h"

#include <algorithm>
#include <set>

#include "core/text.h"

namespace headrace::tables::delta {
namespace {

/// The last version that had been committed by `cutoff`, and so the first that must stay readable.
int64_t FirstToKeep(const LogListing& listing, Instant cutoff) {
  int64_t first = listing.Oldest();
  while (listing.commits.contains(first + 1) && listing.commits.at(first + 1) <= cutoff) ++first;
  return first;
}

/// A shallow clone's log names files that belong to another table.
bool IsWithinTable(const std::string& path) {
  const std::vector<std::string_view> parts = Split(path, '/');
  return std::ranges::none_of(
      parts, [](std::string_view part) { return part.empty() || part == "." || part == ".."; });
}

Status RemoveDataFiles(Store& store, const TableState& first_kept, const TableState& current) {
  std::set<std::string> unneeded;
  std::set<std::string> folders;
  for (const auto& [path, removal] : first_kept.removals()) {
    const auto latest = current.removals().find(path);
    const bool came_back =
        current.snapshot().files.contains(path) ||
        (latest != current.removals().end() && latest->second.time != removal.time);
    if (came_back || !IsWithinTable(path)) continue;
    unneeded.insert(path);
    folders.insert(path.substr(0, path.rfind('/') + 1));
  }
  // Most went in earlier rounds, and a listing is far cheaper than removing each again.
  for (const std::string& folder : folders) {
    HR_ASSIGN(const std::vector<StoredEntry> entries, store.List(folder, {}));
    for (const StoredEntry& entry : entries) {
      if (unneeded.contains(entry.path)) HR_TRY(store.Remove(entry.path));
    }
  }
  return {};
}

}  // namespace

Status ExpireVersions(Store& store, const TableState& current, Instant cutoff) {
  const Definition& definition = current.definition();
  if (current.version() < 0 || definition.Property("delta.enableExpiredLogCleanup") == "false")
    return {};
  for (const char* property :
       {"delta.deletedFileRetentionDuration", "delta.logRetentionDuration"}) {
    if (const auto retention = definition.Interval(property))
      cutoff = std::min(cutoff, Now() - *retention);
  }
  if (definition.metadata.value("createdTime", int64_t{0}) > cutoff.time_since_epoch().count())
    return {};

  HR_ASSIGN(const LogListing listing, LogListing::Of(store));
  // A commit that we have not seen could have brought any file back.
  if (listing.newest() != current.version()) return {};
  int64_t first = FirstToKeep(listing, cutoff);
  if (!definition.TakesOurCheckpoints()) first = listing.CheckpointFor(first);
  if (first <= listing.files.front().first) return {};

  HR_ASSIGN(TableState first_kept, TableState::At(store, listing, first));
  if (!first_kept.definition().CheckWritable(Operation::kCompact).ok()) return {};
  // The log goes last, so that a round which is cut short is repeated.
  HR_TRY(RemoveDataFiles(store, first_kept, current));
  if (!listing.checkpoints.contains(first)) HR_TRY(first_kept.Checkpoint());
  // Oldest first: see TableState::IsStillLogged.
  for (const auto& [version, path] : listing.files) {
    if (version < first) HR_TRY(store.Remove(path));
  }
  return {};
}

}  // namespace headrace::tables::delta
