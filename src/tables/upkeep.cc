// What keeps a table healthy as it is written: merging small files, and removing old ones.

#include <arrow/api.h>

#include <bit>

#include "tables/transaction.h"

namespace headrace::tables {
namespace {

/// Merging only files of about one size rewrites each row a few times at most.
constexpr size_t kFilesToMerge = 16;
constexpr int kSmallestClassBits = 16;
/// No live writer takes this long over one commit.
constexpr std::chrono::hours kAbandonedAfter(24);

int SizeClass(const DataFile& file) {
  return (std::bit_width(static_cast<uint64_t>(file.bytes) >> kSmallestClassBits) + 3) / 4;
}

std::vector<std::vector<FilePtr>> FindCrowds(const Snapshot& table, const FileLimits& limits) {
  // Parquet is typically a quarter of the size of its rows.
  const uint64_t small = std::min(limits.bytes, limits.decoded_bytes / 4) / 8;
  std::map<std::pair<std::vector<Value>, int>, std::vector<FilePtr>> classes;
  for (const auto& [path, file] : table.files) {
    if (static_cast<uint64_t>(file->bytes) < small)
      classes[{file->partition, SizeClass(*file)}].push_back(file);
  }
  std::vector<std::vector<FilePtr>> crowds;
  for (auto& [kind, files] : classes) {
    if (files.size() >= kFilesToMerge && kind.first.size() == table.layout.partitions.size())
      crowds.push_back(std::move(files));
  }
  return crowds;
}

}  // namespace

Status Compact(WriterState& writer) {
  TableLog& log = writer.log;
  const std::vector<std::vector<FilePtr>> crowds = FindCrowds(log.current(), writer.limits);
  if (crowds.empty() || !log.CheckWritable(Operation::kCompact).ok()) return {};
  Change change{.operation = Operation::kCompact, .layout = log.current().layout};
  change.layout.key = writer.note.key;
  change.layout.order_by = writer.note.order_by;
  HR_ASSIGN(const auto staging,
            Staging::Begin(log, change.operation, change.layout, writer.limits));
  change.ticket = staging->ticket();
  const SchemaPtr schema = FileSchema(log, change.layout);
  std::mutex mutex;
  HR_TRY(InParallel(crowds.size(), [&](size_t index) -> Status {
    RollingWriter merged(*staging, change.layout, crowds[index].front()->partition,
                         {.uses_threads = crowds.size() == 1});
    for (const FilePtr& file : crowds[index]) {
      HR_TRY(writer.cache.Read(log, change.layout, *file, schema,
                               [&](const BatchPtr& rows) { return merged.Write(rows); }));
      writer.cache.Forget(file->path);
    }
    HR_ASSIGN(const std::vector<WrittenFile> written, merged.Finish());
    const std::scoped_lock lock(mutex);
    for (const WrittenFile& each : written) change.added.push_back(each.file);
    change.removed.insert(change.removed.end(), crowds[index].begin(), crowds[index].end());
    return {};
  }));
  // If another writer is first, the next commit can try again.
  HR_ASSIGN(const bool is_done, writer.Commit(std::move(change), writer.note));
  return is_done ? staging->Release() : staging->Discard();
}

Status Clean(WriterState& writer, std::chrono::milliseconds retention) {
  TableLog& log = writer.log;
  HR_ASSIGN(const auto pending, Staging::Pending(log));
  HR_TRY(writer.Refresh());
  for (const auto& [ticket, begun] : pending) {
    if (Now() - begun < kAbandonedAfter) continue;
    Staging abandoned(log, ticket, writer.limits);
    if (std::ranges::count(writer.note.tickets, ticket) == 0) HR_TRY(abandoned.RemoveStrays({}));
    HR_TRY(abandoned.Release());
  }
  const Instant cutoff = Now() - retention;
  HR_TRY(log.Expire(cutoff));
  return ExpireNotes(log, cutoff);
}

}  // namespace headrace::tables
