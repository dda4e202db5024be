#pragma once

// Manifests, which list data files, and manifest lists, which list a snapshot's manifests.

#include "tables/iceberg/metadata.h"

namespace headrace::tables::iceberg {

/// What a manifest says of a data file. It is the same in each manifest that lists the file.
struct ListedFile {
  std::string uri{};
  std::string format = "PARQUET";
  /// In the order of the manifest's spec.
  std::vector<Value> partition{};
  int64_t rows = 0;
  int64_t bytes = 0;
  bool is_encrypted = false;
  /// Its counts, bounds and the like, encoded as we write them: compact, and ready to be copied.
  std::string metrics{};
};

struct Entry {
  enum class State : uint8_t { kExisting, kAdded, kDeleted };

  State state = State::kAdded;
  int64_t snapshot = 0;
  int64_t sequence = 0;
  int64_t file_sequence = 0;
  std::shared_ptr<const ListedFile> file{};

  bool is_live() const { return state != State::kDeleted; }
};

/// One record of a manifest list.
struct Manifest {
  std::string uri{};
  int64_t bytes = 0;
  int spec_id = 0;
  bool lists_deletes = false;
  bool is_encrypted = false;
  int64_t sequence = 0;
  int64_t snapshot = 0;
  /// The range of each partition field, encoded as we write it.
  std::string ranges{};
};

struct ManifestContent {
  Manifest manifest;
  std::vector<Entry> entries;
  // By Entry::State:
  std::array<int64_t, 3> files{};
  std::array<int64_t, 3> rows{};
  int64_t live_bytes = 0;
  int64_t min_sequence = 0;

  ManifestContent(Manifest listed, std::vector<Entry> all);

  int64_t live_files() const { return files[0] + files[1]; }
  int64_t live_rows() const { return rows[0] + rows[1]; }
};

using ManifestPtr = std::shared_ptr<const ManifestContent>;

Result<std::vector<Manifest>> DecodeManifestList(std::string bytes);
Result<std::string> EncodeManifestList(const SnapshotInfo& snapshot,
                                       const std::vector<ManifestPtr>& manifests);

Result<std::vector<Entry>> DecodeManifest(std::string bytes, const Manifest& manifest);
/// `schema` has the spec's source columns.
Result<std::string> EncodeManifest(const Json& schema, const Spec& spec,
                                   const std::vector<Entry>& entries);
/// For Manifest::ranges.
std::string EncodeRanges(const Spec& spec, const std::vector<Entry>& entries);

/// For ListedFile::metrics, and back.
std::string EncodeMetrics(const DataFile& file, const arrow::Schema& schema);
std::map<std::string, ColumnStats> DecodeMetrics(std::string_view metrics,
                                                 const arrow::Schema& schema);

}  // namespace headrace::tables::iceberg
