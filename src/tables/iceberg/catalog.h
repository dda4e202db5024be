#pragma once

#include "tables/iceberg/metadata.h"

namespace headrace::tables::iceberg {

/// Whatever says which metadata is a table's newest, and swaps it for the next.
class Catalog {
 public:
  virtual ~Catalog() = default;

  /// The newest, which is blank if there is no table. The same object for as long as it is known
  /// not to have changed. Changes nothing.
  virtual Result<MetadataPtr> Load() = 0;
  /// The table's folder, as of the last Load.
  virtual const std::shared_ptr<Store>& store() const = 0;
  /// Comes before any writing, and may settle where a new table is to be.
  virtual Status PrepareToWrite() { return {}; }
  /// `proposal` starts from the last Load or Commit. Null if another commit came first.
  virtual Result<MetadataPtr> Commit(Proposal proposal) = 0;

  /// Makes good what a writer that died left undone.
  virtual Status Repair() { return {}; }
  /// False if a version that we cannot see may need files that the newest does not.
  virtual bool knows_all_versions() const { return true; }
  virtual Status RemoveOldVersions(Instant /*cutoff*/) { return {}; }
};

Result<std::unique_ptr<Catalog>> OpenPathCatalog(const std::string& location);
/// `location` is for a table that is yet to be created, and may be empty.
Result<std::unique_ptr<Catalog>> OpenRestCatalog(const std::string& location,
                                                 const Options& options);

}  // namespace headrace::tables::iceberg
