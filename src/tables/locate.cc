#include <arrow/api.h>

#include <atomic>

#include "tables/key_files.h"
#include "tables/merge.h"

namespace headrace::tables {
namespace {

/// The values that the changes have in one key column, to compare with files' bounds.
class KeyRange {
 public:
  KeyRange(const ArrayPtr& column, const std::vector<uint32_t>& rows)
      : values_(EncodeKeys({column}, column->length())), rows_(rows), type_(column->type()) {}

  bool MayMatch(const Value& min, const Value& max) {
    const std::string low = Encode(min);
    const std::string high = Encode(max);
    const auto is_within = [&](uint32_t row) {
      return values_[row] >= low && (high.empty() || values_[row] <= high);
    };
    // Sorting pays only once several files have been searched through in vain.
    constexpr int kMissesBeforeSorting = 8;
    if (misses_ < kMissesBeforeSorting) {
      if (std::ranges::any_of(rows_, is_within)) return true;
      if (++misses_ == kMissesBeforeSorting)
        std::ranges::sort(rows_, {}, [&](uint32_t row) { return values_[row]; });
      return false;
    }
    const auto first =
        std::ranges::lower_bound(rows_, low, {}, [&](uint32_t row) { return values_[row]; });
    return first != rows_.end() && is_within(*first);
  }

 private:
  /// Empty if it is not known.
  std::string Encode(const Value& bound) const {
    const Result<ArrayPtr> one = bound.is_null() || !CanBeValue(*type_)
                                     ? Result<ArrayPtr>(Failed(""))
                                     : ArrayOf(bound, type_);
    return one.ok() ? std::string(EncodeKeys({*one}, 1)[0]) : "";
  }

  EncodedValues values_;
  std::vector<uint32_t> rows_;
  TypePtr type_;
  int misses_ = 0;
};

class Locator {
 public:
  Locator(const MergeTarget& target, Changes& changes)
      : target_(target),
        layout_(target.layout),
        changes_(changes),
        is_late_(changes.rows->num_rows()),
        is_superseded_(is_late_.size()) {
    arrow::FieldVector fields;
    for (const auto& field : layout_.schema->fields()) {
      if (std::ranges::count(layout_.key, field->name()) > 0 || field->name() == layout_.order_by ||
          field->name() == kPositionColumn)
        fields.push_back(field);
    }
    wanted_ = arrow::schema(std::move(fields));
    if (changes.winners.empty()) return;
    const auto [low, high] =
        std::ranges::minmax(changes.winners, {}, [&](uint32_t row) { return changes.keys[row]; });
    low_ = changes.keys[low];
    high_ = changes.keys[high];
    oldest_.position = changes.RankOf(low).position;
    std::optional<std::string_view> order;
    for (const uint32_t winner : changes.winners) {
      const Rank rank = changes.RankOf(winner);
      oldest_.position = std::min(oldest_.position, rank.position);
      if (!rank.is_delete || rank.position.empty())
        order = std::min(order.value_or(rank.order), rank.order);
    }
    oldest_.order = order.value_or("");
  }

  Result<std::vector<FileHits>> Run() {
    if (target_.is_replay) HR_TRY(FindSuperseded());
    std::vector<FileHits> files = Candidates();
    const std::vector<KeyFile>& tombstones = target_.note.tombstones;
    HR_TRY(InParallel(files.size() + tombstones.size(), [&](size_t index) {
      return index < files.size() ? Search(files[index]) : Search(tombstones[index - files.size()]);
    }));
    const auto is_late = [&](uint32_t change) {
      return change != KeyIndex::kAbsent && is_late_[change];
    };
    std::erase_if(changes_.winners, is_late);
    for (FileHits& file : files)
      std::erase_if(file.hits, [&](const Hit& hit) { return is_late(hit.change); });
    std::erase_if(files, [](const FileHits& file) { return file.hits.empty(); });
    return files;
  }

 private:
  Status FindSuperseded() {
    for (const KeyFile& file : target_.pipeline.arrivals) {
      HR_TRY(ReadKeyFile(target_.staging.log(), file, low_, high_, [&](const KeyEntry& entry) {
        const uint32_t change = changes_.WinnerOf(entry.key);
        if (change == KeyIndex::kAbsent || entry.first <= ArrivalText(changes_.arrival(change)))
          return;
        is_superseded_[change] = true;
        // With nothing to order by, even a delete leaves no other trace.
        const Rank rank = changes_.RankOf(change);
        if (rank.order.empty() && rank.position.empty()) is_late_[change] = true;
      }));
    }
    return {};
  }

  std::vector<FileHits> Candidates() const {
    std::vector<KeyRange> ranges;
    ranges.reserve(layout_.key.size());
    for (const std::string& name : layout_.key)
      ranges.emplace_back(changes_.rows->GetColumnByName(name), changes_.winners);
    const auto may_match = [&](const DataFile& file) {
      for (size_t i = 0; i < ranges.size(); ++i) {
        const size_t place = std::ranges::find(layout_.partitions, PartitionField{layout_.key[i]}) -
                             layout_.partitions.begin();
        const auto stats = file.stats.find(layout_.key[i]);
        if (place < file.partition.size() &&
            !ranges[i].MayMatch(file.partition[place], file.partition[place]))
          return false;
        if (stats != file.stats.end() && !ranges[i].MayMatch(stats->second.min, stats->second.max))
          return false;
      }
      return true;
    };
    std::vector<FileHits> files;
    for (const auto& [path, file] : target_.files) {
      if (file->rows != 0 && (changes_.truncate || may_match(*file))) files.push_back({file});
    }
    return files;
  }

  void Judge(uint32_t change, const Rank& present) {
    // Usually a row is older than every change, and then its own need not be looked up.
    const bool has_no_position = present.position.empty() && oldest_.position.empty();
    if (!target_.is_replay &&
        (has_no_position || (!present.position.empty() && present.position < oldest_.position)) &&
        present.order <= oldest_.order)
      return;
    // It is in time if any change that it followed was, such as a delete.
    for (uint32_t each = change; each != KeyIndex::kAbsent; each = changes_.beaten[each]) {
      const int verdict = Compare(changes_.RankOf(each), present);
      if (verdict > 0 || (verdict == 0 && !is_superseded_[change])) return;
    }
    is_late_[change] = true;
  }

  Status Search(const KeyFile& tombstones) {
    return ReadKeyFile(target_.staging.log(), tombstones, low_, high_, [&](const KeyEntry& entry) {
      const uint32_t change = changes_.WinnerOf(entry.key);
      if (change != KeyIndex::kAbsent) Judge(change, {entry.first, entry.second, true});
    });
  }

  Status Search(FileHits& found) {
    uint32_t first_row = 0;
    return target_.cache.Read(
        target_.staging.log(), layout_, *found.file, wanted_, [&](const BatchPtr& rows) {
          arrow::ArrayVector key;
          for (const std::string& name : layout_.key) key.push_back(rows->GetColumnByName(name));
          const EncodedValues keys = EncodeKeys(key, rows->num_rows());
          const EncodedValues orders =
              EncodeOrders(rows->GetColumnByName(layout_.order_by), rows->num_rows());
          const auto positions = std::dynamic_pointer_cast<arrow::StringArray>(
              rows->GetColumnByName(std::string(kPositionColumn)));
          for (uint32_t row = 0; row < rows->num_rows(); ++row) {
            changes_.index().Prefetch(keys, row);
            const std::string_view position =
                positions && positions->IsValid(row) ? positions->GetView(row) : "";
            if (changes_.truncate && position <= *changes_.truncate) {
              found.hits.push_back({first_row + row, KeyIndex::kAbsent});
            } else if (const uint32_t change = changes_.WinnerOf(keys[row]);
                       change != KeyIndex::kAbsent) {
              Judge(change, {orders[row], position});
              found.hits.push_back({first_row + row, change});
            }
          }
          first_row += rows->num_rows();
          return Status();
        });
  }

  const MergeTarget& target_;
  const TableLayout& layout_;
  Changes& changes_;
  SchemaPtr wanted_;
  std::string_view low_;
  std::string_view high_;
  /// No winner's position is before its, nor any order that counts.
  Rank oldest_;
  std::vector<std::atomic<bool>> is_late_;
  std::vector<bool> is_superseded_;
};

}  // namespace

std::string ArrivalText(int64_t arrival) {
  const uint64_t bytes = __builtin_bswap64(arrival);
  return {reinterpret_cast<const char*>(&bytes), sizeof bytes};
}

Result<std::vector<FileHits>> Locate(const MergeTarget& target, Changes& changes) {
  return Locator(target, changes).Run();
}

}  // namespace headrace::tables
