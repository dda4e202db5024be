#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "engine/journey.h"
#include "parcels/parcel_records.h"

namespace headrace {

/// The calls that a pipeline's commits owe its hooks. They are recorded when a commit is decided,
/// with its rows in a file of the state folder, and forgotten once they have succeeded.
/// One thread at a time calls it.
class HookCalls {
 public:
  explicit HookCalls(const Pipeline& pipeline);

  /// Notes what a journey has given each sink.
  Status Add(const Journey& journey, uint64_t dead_letters, int64_t pipeline_id);
  void TakeBack();
  /// Makes the rows durable, and returns the calls for that commit.
  Result<std::vector<OwedCall>> Prepare(uint64_t commit);

  /// Makes the calls that are owed, each hook's in order until one fails. The caller holds the
  /// pipeline's lock, and has carried out every commit.
  Status MakeOwed(Catalog& catalog, int64_t pipeline_id);
  /// Fails if the last MakeOwed left a call owed.
  const Status& outcome() const { return outcome_; }

 private:
  struct Written {
    uint64_t count = 0;
    std::string file_name{};
    std::optional<ParcelFile> rows{};
  };

  fs::path Folder(int64_t pipeline_id) const;
  Status KeepRows(const Journey& journey, size_t sink, int64_t pipeline_id);
  Status Make(Hook& hook, const OwedCall& call, int64_t pipeline_id) const;
  void RemoveRows(const std::set<std::string>& needed, int64_t pipeline_id) const;

  const Pipeline& pipeline_;
  /// One for each hook, distinct even if they have the same code.
  std::vector<std::string> names_;
  Counts counts_;
  std::vector<Written> written_;
  Status outcome_;
};

}  // namespace headrace
