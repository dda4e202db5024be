#pragma once

#include <mutex>

#include "tables/data_files.h"

namespace headrace::tables {

/// Runs `task` for each index below `count`, on every core, and returns the first failure.
Status InParallel(size_t count, const std::function<Status(size_t)>& task);

struct FileLimits {
  Compression compression = Compression::kSnappy;
  /// On disk.
  uint64_t bytes = 0;
  /// In memory. An upsert rewrites whole files, so keyed tables keep theirs modest.
  uint64_t decoded_bytes = UINT64_MAX;
};

/// The files of one commit until it is made. Its marker, a file among our own, says that they may
/// still be wanted. Thread-safe, but for Commit and Discard.
class Staging {
 public:
  static Result<std::unique_ptr<Staging>> Begin(TableLog& log, Operation operation,
                                                const TableLayout& layout,
                                                const FileLimits& limits);
  /// Takes over that of another process.
  Staging(TableLog& log, std::string ticket, const FileLimits& limits)
      : log_(log), ticket_(std::move(ticket)), limits_(limits) {}

  const TableLog& log() const { return log_; }
  const std::string& ticket() const { return ticket_; }
  const FileLimits& limits() const { return limits_; }

  /// A new path among our own files, in `folder`.
  std::string PrivatePath(std::string_view folder, std::string_view extension);
  /// Has Discard remove it.
  void Track(const std::string& path);
  Status Remove(const std::string& path);
  /// Removes the files of this ticket, whoever wrote them, that are not in `kept`, and counts
  /// the others. Slow.
  Result<size_t> RemoveStrays(const std::vector<std::string>& kept);

  /// The tickets that have markers, and when each was made.
  static Result<std::map<std::string, Instant>> Pending(const TableLog& log);
  /// After the commit.
  Status Release() const;
  /// Instead of it.
  Status Discard();

 private:
  TableLog& log_;
  std::string ticket_;
  FileLimits limits_;
  std::mutex mutex_;
  std::vector<std::string> paths_;
};

struct WrittenFile {
  FilePtr file;
  /// As they are stored, if they were asked for.
  arrow::RecordBatchVector rows{};
};

/// Writes one partition's rows, starting another file whenever one is large enough.
class RollingWriter {
 public:
  struct Settings {
    /// As in NewFile, for the first file.
    const DataFile* replaces = nullptr;
    bool uses_threads = false;
    bool keeps_rows = false;
    uint64_t row_group_bytes = ParquetSettings().row_group_bytes;
  };

  /// `staging` and `layout` must outlive it.
  RollingWriter(Staging& staging, const TableLayout& layout, std::vector<Value> partition,
                Settings settings)
      : staging_(staging), layout_(layout), partition_(std::move(partition)), settings_(settings) {}

  /// As DataFileWriter's.
  Status Write(const BatchPtr& rows);
  /// It can then be used again.
  Result<std::vector<WrittenFile>> Finish();

 private:
  Status Open();
  Status Close();

  Staging& staging_;
  const TableLayout& layout_;
  std::vector<Value> partition_;
  Settings settings_;
  std::unique_ptr<DataFileWriter> writer_;
  bool is_replacement_ = false;
  uint64_t decoded_bytes_ = 0;
  std::vector<WrittenFile> written_;
};

}  // namespace headrace::tables
