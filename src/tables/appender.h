#pragma once

#include "tables/staging.h"

namespace headrace::tables {

/// Writes new rows to new files, a partition to each.
class Appender {
 public:
  /// `staging` must outlive it.
  Appender(Staging& staging, TableLayout layout) : staging_(staging), layout_(std::move(layout)) {}

  const SchemaPtr& schema() const { return layout_.schema; }
  Status Add(const BatchPtr& rows);
  Result<std::vector<FilePtr>> Finish();

 private:
  Status Distribute(bool is_last);
  RollingWriter& WriterFor(const std::vector<Value>& partition);

  Staging& staging_;
  TableLayout layout_;
  arrow::RecordBatchVector waiting_;
  size_t waiting_bytes_ = 0;
  std::map<std::vector<Value>, RollingWriter> writers_;
  std::mutex mutex_;
  std::vector<FilePtr> files_;
};

/// One batch of all their rows, with buffers of its own.
Result<BatchPtr> Concatenate(const arrow::RecordBatchVector& batches);

}  // namespace headrace::tables
