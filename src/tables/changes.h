#pragma once

#include "tables/row_shaper.h"
#include "tables/staging.h"

namespace headrace::tables {

/// Keeps a commit's changes, durably, in parts that each fit in memory.
class ChangeSpool {
 public:
  explicit ChangeSpool(Staging& staging) : staging_(staging) {}
  ~ChangeSpool();

  /// `changes` has a table's columns and then ChangeFields.
  Status Add(const BatchPtr& changes);
  /// The paths of the parts, in order.
  Result<std::vector<std::string>> Finish();
  /// The batches of a part. The last part need not be read back.
  Result<arrow::RecordBatchVector> Read(const std::string& path) const;

 private:
  struct Part;

  Status ClosePart();

  Staging& staging_;
  std::vector<std::string> paths_;
  std::shared_ptr<Part> open_;
  arrow::RecordBatchVector last_;
  size_t last_bytes_ = 0;
};

/// What decides between two versions of a row.
struct Rank {
  /// Each is empty if it is not known.
  std::string_view order{};
  std::string_view position{};
  bool is_delete = false;
};

/// Negative if `a` is the older, and zero if they tie.
int Compare(const Rank& a, const Rank& b);

/// A batch of changes, and the one that wins for each key.
class Changes {
 public:
  /// `batches` are from a ChangeSpool. Changes from before the log position `truncated_at` are
  /// void. Unless they are `is_from_log`, any position that they have is only a copy, and ranks
  /// nothing.
  static Result<Changes> Reduce(const arrow::RecordBatchVector& batches, const SchemaPtr& schema,
                                const std::string& truncated_at, bool is_from_log);

  /// In the table's columns.
  BatchPtr rows;
  EncodedValues keys;
  /// Ascending.
  std::vector<uint32_t> winners{};
  /// For each change, the one of the same key that it beat, or KeyIndex::kAbsent.
  std::vector<uint32_t> beaten{};
  /// The log position up to which the table's rows are to go, if there is a truncate.
  std::optional<std::string> truncate{};

  uint32_t WinnerOf(std::string_view key) const { return index_->Find(key); }
  const KeyIndex& index() const { return *index_; }
  bool is_delete(uint32_t row) const { return kinds_[row] != ChangeKind::kUpsert; }
  int64_t arrival(uint32_t row) const { return arrivals_[row]; }
  Rank RankOf(uint32_t row) const {
    return {orders_[row], positions_ ? positions_->GetView(row) : "", is_delete(row)};
  }
  const arrow::BinaryArray& unchanged() const {
    return static_cast<const arrow::BinaryArray&>(*controls_[kUnchanged]);
  }

 private:
  void Interpose(uint32_t late, uint32_t newer);
  void FindWinners(const std::string& truncated_at);

  arrow::ArrayVector controls_;
  EncodedValues orders_;
  std::shared_ptr<arrow::StringArray> positions_;
  const ChangeKind* kinds_ = nullptr;
  const int64_t* arrivals_ = nullptr;
  std::optional<KeyIndex> index_;
};

}  // namespace headrace::tables
