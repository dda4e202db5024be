#pragma once

#include "tables/iceberg/manifests.h"

namespace headrace::tables::iceberg {

/// A table's files, by the absolute names that its metadata has for them.
class Folder {
 public:
  Folder() = default;
  /// `location` is what the metadata calls the table's folder.
  Folder(std::shared_ptr<Store> store, std::string location);

  /// False for a table that has been moved or copied, whose names still lead to the old place.
  bool is_at_location() const { return is_at_location_; }
  const std::string& location() const { return location_; }

  /// As DataFile::path, and back.
  std::string PathOf(std::string_view uri) const;
  std::string UriOf(const std::string& path) const;

  Result<std::vector<Manifest>> ReadList(const SnapshotInfo& snapshot) const;
  Result<ManifestPtr> ReadManifest(const Manifest& manifest) const;
  /// For a new name.
  Status Write(const std::string& uri, std::string_view bytes) const;
  /// Leaves a file that is outside the folder, since it may be someone else's too.
  Status Remove(const std::string& uri) const;

 private:
  Result<std::string> Read(const std::string& uri) const;

  std::shared_ptr<Store> store_;
  std::string location_;
  bool is_at_location_ = false;
};

}  // namespace headrace::tables::iceberg
