#pragma once

// The files of `_delta_log`: their names, and the actions in them.

#include "tables/table_log.h"

namespace headrace::tables::delta {

/// The body of an action, under a name such as `add`.
struct Action {
  std::string kind;
  Json body;
};

using Actions = std::vector<Action>;

std::string CommitPath(int64_t version);
/// Throws if a line is not JSON.
Actions ParseCommit(std::string_view text);
std::string FormatCommit(const Actions& actions);

Result<Actions> ReadCheckpoint(Store& store, const std::vector<std::string>& parts);
/// Also moves `_last_checkpoint` up to it.
Status WriteCheckpoint(Store& store, int64_t version, const Actions& actions);
/// What `_last_checkpoint` says, which is only a hint, or 0.
Result<int64_t> LastCheckpoint(Store& store);

struct LogListing {
  /// When each was made.
  std::map<int64_t, Instant> commits{};
  /// The parts of those that are complete.
  std::map<int64_t, std::vector<std::string>> checkpoints{};
  /// Every file that belongs to a version, checksums and the like included, oldest first.
  std::vector<std::pair<int64_t, std::string>> files{};
  bool has_v2_checkpoint = false;

  /// Of the versions from `first` on.
  static Result<LogListing> Of(Store& store, int64_t first = 0);

  /// -1 if there is none.
  int64_t newest() const;
  /// The version from which all can still be read.
  int64_t Oldest() const;
  /// The newest checkpoint that is not after `version`, or -1.
  int64_t CheckpointFor(int64_t version) const;
};

}  // namespace headrace::tables::delta
