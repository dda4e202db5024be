#pragma once

// Turning a Change into new manifests, and into the updates that publish them.

#include "tables/iceberg/folder.h"

namespace headrace::tables::iceberg {

struct PreparedCommit {
  Proposal proposal;
  /// All of the new snapshot's.
  std::vector<ManifestPtr> manifests{};
  /// The files that only this commit needs.
  std::vector<std::string> written{};
};

/// `manifests` are those of the base's current snapshot.
Result<PreparedCommit> PrepareCommit(const Metadata& base,
                                     const std::vector<ManifestPtr>& manifests,
                                     const Folder& folder, const Change& change);

/// For DataFile::extra: how the file is partitioned, which may not be how the table is.
Json PartitionUnder(int spec_id, const std::vector<Value>& partition);

}  // namespace headrace::tables::iceberg
