#pragma once

#include "tables/source/file_rows.h"

namespace headrace::tables {

/// What has changed between two snapshots, as rows: those that are new, and then those whose key is
/// gone. Rows that have only moved to another file are neither. The same snapshots always give the
/// same rows in the same order. It holds 20 bytes for each row of the files that were removed.
class Difference {
 public:
  /// `log` must outlive it. With a `key`, the rows have the column kCdcDeleted.
  static Result<std::unique_ptr<Difference>> Between(const TableLog& log, const Snapshot& from,
                                                     const Snapshot& to,
                                                     const std::vector<std::string>& key);

  virtual ~Difference() = default;

  virtual const SchemaPtr& schema() const = 0;
  /// Before any Next: leaves out the first `rows`.
  virtual void Skip(uint64_t rows) = 0;
  /// At least one row, or null at the end.
  virtual Result<BatchPtr> Next() = 0;

  // Of the files that were added:
  virtual uint64_t total_bytes() const = 0;
  virtual uint64_t bytes_read() const = 0;
};

}  // namespace headrace::tables
