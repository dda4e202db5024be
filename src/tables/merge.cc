#include "tables/merge.h"

#include <arrow/api.h>

#include "rows/formats/conform.h"
#include "tables/appender.h"
#include "tables/key_files.h"

namespace headrace::tables {
namespace {

constexpr size_t kCacheBytes = size_t{192} << 20;
/// Each rewrite adds a batch to a cached file, and small batches are slow to encode.
constexpr size_t kCachedBatches = 24;

/// The files that take the place of one, or that hold a partition's new rows.
struct Rewrite {
  const FileHits* old = nullptr;
  std::vector<Value> partition{};
  /// The changes that go in them.
  std::vector<uint32_t> rows{};
  std::vector<FilePtr> written{};
};

/// An update stays with its file unless it has changed partition.
Result<std::vector<Rewrite>> PlanRewrites(const MergeTarget& target,
                                          const std::vector<FileHits>& located,
                                          const Changes& changes) {
  const int64_t count = changes.rows->num_rows();
  HR_ASSIGN(const arrow::ArrayVector columns,
            PartitionColumns(target.staging.log(), target.layout, *changes.rows));
  const std::vector<PartitionRows> groups = GroupRows(columns, count);
  constexpr uint32_t kNone = UINT32_MAX;
  std::vector<uint32_t> group_of(count);
  std::map<std::vector<Value>, uint32_t> places;
  for (uint32_t group = 0; group < groups.size(); ++group) {
    places[groups[group].values] = group;
    for (const uint32_t row : groups[group].rows)
      group_of[row] = changes.is_delete(row) ? kNone : group;
  }

  std::vector<Rewrite> rewrites;
  std::vector<uint32_t> rewrite_of(count, kNone);
  for (const FileHits& file : located) {
    const Rewrite& rewrite = rewrites.emplace_back(&file, file.file->partition);
    const auto place = places.find(rewrite.partition);
    for (const Hit& hit : file.hits) {
      if (hit.change == KeyIndex::kAbsent || place == places.end() ||
          group_of[hit.change] != place->second)
        continue;
      group_of[hit.change] = kNone;
      rewrite_of[hit.change] = rewrites.size() - 1;
    }
  }
  std::vector<std::vector<uint32_t>> fresh(groups.size());
  for (const uint32_t winner : changes.winners) {
    if (group_of[winner] != kNone) fresh[group_of[winner]].push_back(winner);
    if (rewrite_of[winner] != kNone) rewrites[rewrite_of[winner]].rows.push_back(winner);
  }
  const uint64_t file_rows = std::max<uint64_t>(
      target.staging.limits().decoded_bytes / ((SizeOf(*changes.rows) / count) + 1), 1);
  for (size_t group = 0; group < groups.size(); ++group) {
    std::vector<uint32_t>& rows = fresh[group];
    // Files with narrow ranges of keys can be passed over by later upserts.
    const size_t files = (rows.size() + file_rows - 1) / file_rows;
    const auto key_of = [&](uint32_t row) { return changes.keys[row]; };
    if (files > 1 && !std::ranges::is_sorted(rows, {}, key_of)) std::ranges::sort(rows, {}, key_of);
    for (size_t i = 0; i < files; ++i) {
      const auto at = [&](size_t file) {
        return rows.begin() + static_cast<ptrdiff_t>(rows.size() * file / files);
      };
      rewrites.push_back({nullptr, groups[group].values, {at(i), at(i + 1)}});
    }
  }
  const auto work = [](const Rewrite& rewrite) {
    return rewrite.old == nullptr ? std::ssize(rewrite.rows) : rewrite.old->file->rows;
  };
  std::ranges::stable_sort(rewrites, std::greater(), work);
  return rewrites;
}

Status CopySurvivors(const MergeTarget& target, const FileHits& old, RollingWriter& writer) {
  if (std::ssize(old.hits) == old.file->rows) return {};
  const TableLog& log = target.staging.log();
  auto hit = old.hits.begin();
  uint32_t first_row = 0;
  return target.cache.Read(log, target.layout, *old.file, FileSchema(log, target.layout),
                           [&](const BatchPtr& batch) -> Status {
                             std::vector<uint32_t> survivors;
                             survivors.reserve(batch->num_rows());
                             for (uint32_t row = 0; row < batch->num_rows(); ++row) {
                               if (hit != old.hits.end() && hit->row == first_row + row) {
                                 ++hit;
                               } else {
                                 survivors.push_back(row);
                               }
                             }
                             first_row += batch->num_rows();
                             HR_ASSIGN(const Records kept, Subset(ToRecords(batch), survivors));
                             return writer.Write(kept.rows->batch());
                           });
}

Status Carry(const MergeTarget& target, const Changes& changes, bool is_alone, Rewrite& rewrite) {
  const DataFile* old = rewrite.old == nullptr ? nullptr : rewrite.old->file.get();
  // Another program's file can be far larger than memory.
  const bool is_modest = old == nullptr || static_cast<uint64_t>(old->bytes) <
                                               target.staging.limits().decoded_bytes / 2;
  RollingWriter writer(target.staging, target.layout, rewrite.partition,
                       {.replaces = old, .uses_threads = is_alone, .keeps_rows = is_modest});
  if (old != nullptr) {
    HR_TRY(CopySurvivors(target, *rewrite.old, writer));
    target.cache.Forget(old->path);
  }
  HR_ASSIGN(const Records rows, Subset(ToRecords(changes.rows), rewrite.rows));
  HR_TRY(writer.Write(rows.rows->batch()));
  HR_ASSIGN(std::vector<WrittenFile> written, writer.Finish());
  for (WrittenFile& each : written) {
    rewrite.written.push_back(each.file);
    if (each.rows.size() > kCachedBatches) {
      HR_ASSIGN(const BatchPtr whole, Concatenate(each.rows));
      each.rows = {whole};
    }
    if (is_modest) target.cache.Add(each);
  }
  return {};
}

Status RememberKeys(const MergeTarget& target, const Changes& changes) {
  if (changes.truncate) target.note.truncated_at = *changes.truncate;
  std::vector<KeyEntry> entries;
  for (const uint32_t winner : changes.winners) {
    const Rank rank = changes.RankOf(winner);
    if (rank.is_delete && (!rank.order.empty() || !rank.position.empty()))
      entries.push_back({changes.keys[winner], rank.order, rank.position});
  }
  HR_TRY(AddKeyFile(target.staging, entries, target.note.tombstones));
  if (target.pipeline.dead_letters == 0) return {};
  entries.clear();
  std::vector<std::string> arrivals;
  arrivals.reserve(changes.winners.size());
  for (const uint32_t winner : changes.winners)
    entries.push_back(
        {changes.keys[winner], arrivals.emplace_back(ArrivalText(changes.arrival(winner)))});
  return AddKeyFile(target.staging, entries, target.pipeline.arrivals);
}

}  // namespace

Status RowCache::Read(const TableLog& log, const TableLayout& layout, const DataFile& file,
                      const SchemaPtr& wanted,
                      const std::function<Status(const BatchPtr&)>& take) const {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(file.path);
  const std::optional<arrow::RecordBatchVector> cached =
      found == entries_.end() ? std::nullopt : std::optional(found->second.rows);
  lock.unlock();
  // Names do not tell what has become of a column once the schema has changed.
  if (!cached || cached->empty() || !cached->front()->schema()->Equals(*FileSchema(log, layout)))
    return ForEachBatch(log, layout, file, wanted, take);
  for (const BatchPtr& batch : *cached) {
    HR_ASSIGN(const BatchPtr rows, Conform(batch, wanted));
    HR_TRY(take(rows));
  }
  return {};
}

void RowCache::Add(const WrittenFile& written) {
  size_t bytes = 0;
  for (const BatchPtr& batch : written.rows)
    bytes += SizeOf(*batch) + (batch->num_columns() * sizeof(arrow::ArrayData) * 4);
  const std::scoped_lock lock(mutex_);
  entries_[written.file->path] = {written.rows, bytes, added_++};
  for (bytes_ += bytes; bytes_ > kCacheBytes;) {
    const auto oldest =
        std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.age; });
    bytes_ -= entries_.extract(oldest).mapped().bytes;
  }
}

void RowCache::Forget(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (const auto entry = entries_.extract(path)) bytes_ -= entry.mapped().bytes;
}

Status Merge(const MergeTarget& target, const arrow::RecordBatchVector& part) {
  HR_ASSIGN(Changes changes, Changes::Reduce(part, target.layout.schema, target.note.truncated_at,
                                             target.is_from_log));
  HR_ASSIGN(const std::vector<FileHits> located, Locate(target, changes));
  HR_TRY(Inherit(target, located, changes));
  HR_ASSIGN(std::vector<Rewrite> rewrites, PlanRewrites(target, located, changes));
  HR_TRY(InParallel(rewrites.size() + 1, [&](size_t index) {
    return index < rewrites.size() ? Carry(target, changes, rewrites.size() == 1, rewrites[index])
                                   : RememberKeys(target, changes);
  }));
  for (const Rewrite& rewrite : rewrites) {
    if (rewrite.old != nullptr) target.files.erase(rewrite.old->file->path);
    for (const FilePtr& file : rewrite.written) target.files[file->path] = file;
  }
  return {};
}

}  // namespace headrace::tables
