#pragma once

// Removing actions from a table. Base files go first, since readers take any file that is older
// than the timeline, and some take any that is older than the last commit, for committed.

#include "tables/hudi/timeline.h"

namespace headrace::tables::hudi {

/// Removes the files that say that it was requested and begun.
Status RemoveMarkers(Store& store, const Action& action);

/// Removes all trace of actions that are pending.
Status RollBack(Store& store, std::span<const Action> actions);

/// The oldest commit of the whole `timeline` that is needed after `cutoff`, or null for all.
Result<const Action*> OldestToKeep(Store& store, const Timeline& timeline, Instant cutoff);
/// Removes the commits before it, and the files that only they need.
Status ExpireBefore(Store& store, const Timeline& timeline, const Action& oldest);

}  // namespace headrace::tables::hudi
