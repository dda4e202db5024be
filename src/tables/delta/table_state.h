#pragma once

#include "tables/delta/definition.h"
#include "tables/delta/log_files.h"

namespace headrace::tables::delta {

/// The `appId` of the `txn` whose version is our note.
inline constexpr const char* kApplicationId = "headrace";

/// A file that has left the table, and may still be in the store.
struct Removal {
  /// As the log spells it.
  std::string uri;
  Instant time{};
};

/// What the log adds up to at one version. Its methods throw on malformed actions, and after any
/// failure it is of no further use.
class TableState {
 public:
  /// Of a table that does not exist yet. `store` must outlive it.
  explicit TableState(Store& store) : store_(&store) {}

  static Result<TableState> At(Store& store, const LogListing& listing, int64_t version);
  static Result<TableState> Newest(Store& store);

  /// -1 if there is no table.
  int64_t version() const { return version_; }
  const Snapshot& snapshot() const { return snapshot_; }
  const Definition& definition() const { return definition_; }
  /// By DataFile::path.
  const std::map<std::string, Removal>& removals() const { return removals_; }

  /// Moves to the next version, whose file holds `text`.
  Status Advance(std::string_view text);
  /// Reads the commits that have been made since.
  Status CatchUp();
  /// Whether the log still has the file that this version came from. Logs are cleaned oldest first,
  /// so until that goes, a free name for the next version is one that has never been used.
  Result<bool> IsStillLogged() const;

  bool IsCheckpointDue() const;
  Status Checkpoint();

 private:
  struct Origin {
    std::string path{};
    /// Empty for a checkpoint.
    std::string fingerprint{};
  };

  Result<bool> Holds(const Origin& origin) const;
  Status Apply(Actions actions, int64_t version);
  Status ApplyDefinition(const Actions& actions);
  Status ForgetOldRemovals();

  Store* store_;
  int64_t version_ = -1;
  int64_t checkpoint_version_ = 0;
  Origin origin_;
  Definition definition_;
  Snapshot snapshot_;
  std::map<std::string, Removal> removals_;
  std::map<std::string, Json> transactions_;
  std::map<std::string, Json> domains_;
};

}  // namespace headrace::tables::delta
