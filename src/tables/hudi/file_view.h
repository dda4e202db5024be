#pragma once

#include <set>

#include "tables/hudi/table_config.h"
#include "tables/hudi/timeline.h"

namespace headrace::tables::hudi {

inline const std::string kPrivateFolder = ".hoodie/headrace/";

/// The table at one instant: the newest committed file of each group that has not been replaced.
class FileView {
 public:
  /// Of a table that is not there.
  FileView() = default;

  /// The newest view, and the part of the timeline that came with it.
  static Result<FileView> Load(Store& store, const TableConfig& config, Timeline& timeline);

  const Snapshot& snapshot() const { return snapshot_; }
  const std::string& avro_schema() const { return avro_schema_; }
  /// Null if the group is not live.
  FilePtr FileOf(std::string_view group) const;
  /// The live files whose folders do not give their partitions.
  const std::set<std::string>& odd_files() const { return odd_files_; }

  /// The instant from which CatchUp needs the timeline.
  const std::string& horizon() const { return waiting_.empty() ? snapshot_.commit : waiting_[0]; }
  /// Whether `timeline` merely continues what this view has seen.
  bool LeadsTo(const Timeline& timeline) const;
  Status CatchUp(Store& store, const Timeline& timeline);
  Status Apply(const Action& action, const CommitMetadata& commit);

  /// Goes back to an earlier commit of the whole `timeline`.
  Status Rewind(Store& store, const Timeline& timeline, const std::string& instant);

  /// The summary lets Load skip the commits so far.
  Status WriteSummary(Store& store);
  bool needs_summary() const;

 private:
  explicit FileView(TableConfig config) : config_(std::move(config)) {}

  static Result<FileView> ReadSummary(Store& store, const TableConfig& config);
  /// From the folders and the whole timeline. `stale` is a summary that did not lead to it.
  Status Rebuild(Store& store, const Timeline& timeline, const FileView& stale);
  Status SetSchema(const std::string& avro_schema);
  void NotePending(const Timeline& timeline);
  void Put(DataFile file);
  void Drop(std::string_view group);

  TableConfig config_;
  Snapshot snapshot_;
  uint64_t commit_bytes_ = 0;
  std::string avro_schema_;
  std::set<std::string> odd_files_;
  /// The instants before the snapshot's that were pending, and may yet complete.
  std::vector<std::string> waiting_;
  /// The commits since the summary, if there is one.
  std::optional<size_t> unsummarised_;
};

}  // namespace headrace::tables::hudi
