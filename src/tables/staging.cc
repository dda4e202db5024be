#include "tables/staging.h"

#include <arrow/api.h>
#include <arrow/util/thread_pool.h>

#include <atomic>
#include <thread>

#include "core/limits.h"
#include "core/text.h"

namespace headrace::tables {
namespace {

/// Each task can hold a file's rows.
constexpr size_t kMaxTasksAtOnce = 8;

std::string MarkerFolder(const TableLog& log) { return log.private_folder() + "pending/"; }

}  // namespace

Status InParallel(size_t count, const std::function<Status(size_t)>& task) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  Status failure;
  const auto work = [&] {
    for (size_t index = 0; (index = next++) < count;) {
      const Status done = Guarded("unexpected failure", [&] { return task(index); });
      if (done.ok()) continue;
      next = count;
      const std::scoped_lock lock(mutex);
      if (failure.ok()) failure = done;
    }
  };
  {
    const size_t threads =
        std::min({count, kMaxTasksAtOnce, static_cast<size_t>(arrow::GetCpuThreadPoolCapacity())});
    std::vector<std::jthread> others;
    for (size_t i = 1; i < threads; ++i) others.emplace_back(work);
    work();
  }
  return failure;
}

Result<std::unique_ptr<Staging>> Staging::Begin(TableLog& log, Operation operation,
                                                const TableLayout& layout,
                                                const FileLimits& limits) {
  HR_TRY(log.CheckWritable(operation));
  HR_ASSIGN(std::string ticket, log.Reserve(operation, layout));
  HR_TRY(log.store()->Write(MarkerFolder(log) + ticket, ""));
  return std::make_unique<Staging>(log, std::move(ticket), limits);
}

std::string Staging::PrivatePath(std::string_view folder, std::string_view extension) {
  std::string path =
      fmt::format("{}{}/{}-{}{}", log_.private_folder(), folder, ticket_, UniqueId(), extension);
  Track(path);
  return path;
}

void Staging::Track(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  paths_.push_back(path);
}

Status Staging::Remove(const std::string& path) { return log_.store()->Remove(path); }

Result<size_t> Staging::RemoveStrays(const std::vector<std::string>& kept) {
  HR_ASSIGN(const std::vector<StoredEntry> entries, log_.store()->List("", {.recursive = true}));
  for (const StoredEntry& entry : entries) {
    const std::string name = fs::path(entry.path).filename();
    const bool is_ours = name.find(ticket_) != std::string::npos &&
                         (name.ends_with(".parquet") || name.ends_with(".arrows"));
    if (!is_ours || log_.current().files.contains(entry.path)) continue;
    if (std::ranges::count(kept, entry.path) > 0) {
      Track(entry.path);
    } else {
      HR_TRY(Remove(entry.path));
    }
  }
  return paths_.size();
}

Result<std::map<std::string, Instant>> Staging::Pending(const TableLog& log) {
  HR_ASSIGN(const std::vector<StoredEntry> markers, log.store()->List(MarkerFolder(log), {}));
  std::map<std::string, Instant> tickets;
  for (const StoredEntry& marker : markers)
    tickets[fs::path(marker.path).filename()] = marker.modified;
  return tickets;
}

Status Staging::Release() const { return log_.store()->Remove(MarkerFolder(log_) + ticket_); }

Status Staging::Discard() {
  // First, so that nothing commits a part of them.
  HR_TRY(Release());
  for (const std::string& path : std::exchange(paths_, {})) HR_TRY(Remove(path));
  return log_.Abandon(ticket_);
}

Status RollingWriter::Open() {
  is_replacement_ = settings_.replaces != nullptr;
  const ParquetSettings parquet{
      .compression = staging_.limits().compression,
      .row_group_bytes = std::min(settings_.row_group_bytes, staging_.limits().bytes),
      .uses_threads = settings_.uses_threads};
  HR_ASSIGN(writer_, DataFileWriter::Start(staging_.log(), layout_, staging_.ticket(), partition_,
                                           settings_.replaces, parquet));
  // Where the partition is not known, only the old file can say what the next is to have.
  if (partition_.size() == layout_.partitions.size()) settings_.replaces = nullptr;
  staging_.Track(writer_->file().path);
  written_.emplace_back();
  decoded_bytes_ = 0;
  return {};
}

Status RollingWriter::Close() {
  if (!writer_) return {};
  HR_ASSIGN(written_.back().file, std::exchange(writer_, nullptr)->Finish());
  return {};
}

Status RollingWriter::Write(const BatchPtr& rows) {
  const FileLimits& limits = staging_.limits();
  const size_t bytes = SizeOf(*rows);
  const auto parts = static_cast<int64_t>(bytes / (4 * kBatchBytes)) + 1;
  const int64_t step = (rows->num_rows() + parts - 1) / parts;
  for (int64_t first = 0; first < rows->num_rows(); first += step) {
    // A file that is only being updated may grow a little rather than shed a sliver.
    const uint64_t slack = is_replacement_ ? 2 : 1;
    if (writer_ && (writer_->bytes() / slack >= limits.bytes ||
                    decoded_bytes_ / slack >= limits.decoded_bytes))
      HR_TRY(Close());
    if (!writer_) HR_TRY(Open());
    HR_ASSIGN(BatchPtr stored, writer_->Write(rows->Slice(first, step)));
    if (settings_.keeps_rows) written_.back().rows.push_back(std::move(stored));
    decoded_bytes_ += bytes / parts;
  }
  return {};
}

Result<std::vector<WrittenFile>> RollingWriter::Finish() {
  if (settings_.replaces != nullptr && staging_.log().needs_empty_files()) HR_TRY(Open());
  HR_TRY(Close());
  return std::exchange(written_, {});
}

}  // namespace headrace::tables
