#pragma once

#include "tables/changes.h"
#include "tables/notes.h"

namespace headrace::tables {

/// The rows of the files that this process wrote last, which are the likeliest to change again.
/// Reading is thread-safe.
class RowCache {
 public:
  /// As ForEachBatch, from memory if it can be.
  Status Read(const TableLog& log, const TableLayout& layout, const DataFile& file,
              const SchemaPtr& wanted, const std::function<Status(const BatchPtr&)>& take) const;
  /// Makes room by forgetting older files.
  void Add(const WrittenFile& written);
  void Forget(const std::string& path);

 private:
  struct Entry {
    arrow::RecordBatchVector rows;
    size_t bytes;
    uint64_t age;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  size_t bytes_ = 0;
  uint64_t added_ = 0;
};

/// A table as changes are applied to it.
struct MergeTarget {
  Staging& staging;
  const TableLayout& layout;
  RowCache& cache;
  std::map<std::string, FilePtr>& files;
  Note& note;
  PipelineNote& pipeline;
  AuditColumns audit{};
  /// Whether the changes are dead letters, and so older than what has arrived since they failed.
  bool is_replay = false;
  /// Whether they come from the cdc step.
  bool is_from_log = false;
};

/// A row of a file that a change replaces.
struct Hit {
  uint32_t row;
  /// KeyIndex::kAbsent for a truncate.
  uint32_t change;
};

struct FileHits {
  FilePtr file;
  /// Ascending by row.
  std::vector<Hit> hits{};
};

/// Finds the rows that the changes replace, and takes the changes that come too late out of
/// `changes.winners`. It reads only keys, and only of the files whose bounds allow a match.
Result<std::vector<FileHits>> Locate(const MergeTarget& target, Changes& changes);

/// Fills in the values that winners take from the rows that they replace.
Status Inherit(const MergeTarget& target, const std::vector<FileHits>& located, Changes& changes);

/// Applies one part of a ChangeSpool to the target's files and note.
Status Merge(const MergeTarget& target, const arrow::RecordBatchVector& part);

/// Eight bytes that sort as arrivals do.
std::string ArrivalText(int64_t arrival);

}  // namespace headrace::tables
