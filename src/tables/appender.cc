#include "tables/appender.h"

#include <arrow/api.h>
#include <arrow/array/concatenate.h>

#include "tables/partitions.h"

namespace headrace::tables {
namespace {

/// Rows are sorted into partitions this many at a time, so that each gets a useful share.
constexpr size_t kWaitingBytes = size_t{96} << 20;
/// The files of any more partitions are closed after each share.
constexpr size_t kMaxOpenFiles = 32;
constexpr uint64_t kPartitionRowGroupBytes = uint64_t{24} << 20;

}  // namespace

Result<BatchPtr> Concatenate(const arrow::RecordBatchVector& batches) {
  arrow::ArrayVector columns(batches.front()->num_columns());
  const auto join = [&](size_t column) -> Status {
    arrow::ArrayVector parts;
    for (const BatchPtr& batch : batches) parts.push_back(batch->column(static_cast<int>(column)));
    HR_ASSIGN(columns[column], FromArrow(arrow::Concatenate(parts)));
    return {};
  };
  constexpr size_t kWorthThreads = 16;
  if (batches.size() >= kWorthThreads) HR_TRY(InParallel(columns.size(), join));
  for (size_t column = 0; batches.size() < kWorthThreads && column < columns.size(); ++column)
    HR_TRY(join(column));
  return arrow::RecordBatch::Make(batches.front()->schema(), columns.front()->length(), columns);
}

RollingWriter& Appender::WriterFor(const std::vector<Value>& partition) {
  const auto settings = partition.empty()
                            ? RollingWriter::Settings{.uses_threads = true}
                            : RollingWriter::Settings{.row_group_bytes = kPartitionRowGroupBytes};
  return writers_.try_emplace(partition, staging_, layout_, partition, settings).first->second;
}

Status Appender::Add(const BatchPtr& rows) {
  if (layout_.partitions.empty()) return WriterFor({}).Write(rows);
  waiting_.push_back(rows);
  waiting_bytes_ += SizeOf(*rows) + (rows->num_rows() * sizeof(uint32_t));
  return waiting_bytes_ < kWaitingBytes ? Status() : Distribute(/*is_last=*/false);
}

Status Appender::Distribute(bool is_last) {
  std::vector<PartitionRows> groups;
  Records rows;
  if (!waiting_.empty()) {
    HR_ASSIGN(BatchPtr all, Concatenate(std::exchange(waiting_, {})));
    HR_ASSIGN(const arrow::ArrayVector columns, PartitionColumns(staging_.log(), layout_, *all));
    groups = GroupRows(columns, all->num_rows());
    rows = ToRecords(std::move(all));
  }
  waiting_bytes_ = 0;
  std::ranges::stable_sort(groups, std::greater(),
                           [](const PartitionRows& group) { return group.rows.size(); });

  struct Task {
    RollingWriter* writer;
    const PartitionRows* group;
    bool closes;
  };
  std::map<std::vector<Value>, Task> tasks;
  for (auto& [partition, writer] : writers_) tasks[partition] = {&writer, nullptr, true};
  for (size_t i = 0; i < groups.size(); ++i)
    tasks[groups[i].values] = {&WriterFor(groups[i].values), &groups[i],
                               is_last || i >= kMaxOpenFiles};
  std::vector<Task> list;
  list.reserve(tasks.size());
  for (const auto& [partition, task] : tasks) list.push_back(task);
  HR_TRY(InParallel(list.size(), [&](size_t index) -> Status {
    const auto& [writer, group, closes] = list[index];
    if (group != nullptr) {
      HR_ASSIGN(const Records share, Subset(rows, group->rows));
      HR_TRY(writer->Write(share.rows->batch()));
    }
    if (!closes) return {};
    HR_ASSIGN(const std::vector<WrittenFile> written, writer->Finish());
    const std::scoped_lock lock(mutex_);
    for (const WrittenFile& each : written) files_.push_back(each.file);
    return {};
  }));
  std::erase_if(writers_, [&](const auto& entry) { return tasks.at(entry.first).closes; });
  return {};
}

Result<std::vector<FilePtr>> Appender::Finish() {
  HR_TRY(Distribute(/*is_last=*/true));
  return std::exchange(files_, {});
}

}  // namespace headrace::tables
