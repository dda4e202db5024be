#pragma once

#include "tables/data_files.h"

namespace headrace::tables {

/// The rows of some of a table's files, one file after another, in the columns of `layout`.
class FileRows {
 public:
  /// `log` must outlive it.
  FileRows(const TableLog& log, TableLayout layout, std::vector<FilePtr> files)
      : log_(log), layout_(std::move(layout)), files_(std::move(files)) {}

  /// Before any Next: passes over as many of the first `rows` as is cheap, and returns how many.
  uint64_t SkipSome(uint64_t rows);
  /// Null at the end.
  Result<BatchPtr> Next();

  uint64_t total_bytes() const;
  uint64_t bytes_read() const;

 private:
  Result<BatchPtr> NextOfFile();

  const TableLog& log_;
  TableLayout layout_;
  std::vector<FilePtr> files_;
  size_t index_ = 0;
  uint64_t bytes_before_ = 0;
  std::unique_ptr<RowStream> stream_;
};

/// The files of `snapshot` that `other` lacks, in an order that depends on nothing else.
std::vector<FilePtr> FilesOnlyIn(const Snapshot& snapshot, const Snapshot& other);

}  // namespace headrace::tables
