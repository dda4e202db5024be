#pragma once

#include <optional>

#include "tables/keys.h"
#include "tables/partitions.h"

namespace headrace::tables {

/// The log position that the cdc step gives each change. Keyed tables keep it.
inline constexpr std::string_view kPositionColumn = "_cdc_order";

/// What the user, or the table itself, has said of how rows go in.
struct WriteRules {
  std::vector<std::string> key{};
  std::string order_by{};
  /// Empty for the usual ones.
  std::string delete_marker{};
  /// Empty to keep to the table's.
  std::vector<PartitionChoice> partitions{};
  /// The table's own, for when it is made anew with no `partitions`.
  std::vector<PartitionField> kept_partitions{};
  /// As in Note.
  std::map<std::string, std::string> dates{};
  std::string audit{};
};

/// The audit columns that an update treats specially. Each is empty if there is none.
struct AuditColumns {
  std::string created{};
  std::string updated{};
  std::string status{};

  static AuditColumns Named(const std::string& preset);
};

enum class ChangeKind : int8_t { kUpsert, kDelete, kTruncate };

/// Rows in a table's columns.
struct ShapedRows {
  BatchPtr rows{};
  /// The input row of each.
  std::vector<uint32_t> sources{};
  /// For a keyed table, the first of kChangeFields.
  arrow::ArrayVector controls{};
};

/// What follows the table's columns in a batch of changes.
enum Control : uint8_t {
  kKey,
  kOrder,
  kKind,
  /// The names of the columns that keep the values that they have, each followed by a zero byte.
  kUnchanged,
  /// Where in the source it was: see PipelineNote::splits.
  kArrival,
  kControlCount,
};
const arrow::FieldVector& ChangeFields();

/// Makes rows of one schema ready for a table. Thread-safe.
class RowShaper {
 public:
  /// Grows `layout`, whose schema is null if there is no table yet, to hold such rows.
  static Result<std::shared_ptr<const RowShaper>> Make(const TableLog& log, WriteRules rules,
                                                       const SchemaPtr& input, TableLayout& layout);

  const SchemaPtr& input() const { return input_; }
  /// Whether the rows come from the cdc step.
  bool is_from_log() const { return operation_ >= 0; }

  /// Adds to `rejected`, in order, the rows that the table cannot take.
  Result<ShapedRows> Shape(const arrow::RecordBatch& rows, Instant now,
                           std::vector<Failure>& rejected) const;

 private:
  RowShaper(const TableLog& log, WriteRules rules, SchemaPtr input)
      : log_(log), rules_(std::move(rules)), input_(std::move(input)) {}

  Status Plan(TableLayout& layout);
  Result<int> FindInput(const std::string& name, std::string_view role) const;
  Status FindMarkers();
  /// Without the markers, and with the columns that we derive.
  Result<BatchPtr> Extend(const arrow::RecordBatch& rows, Instant now,
                          std::vector<Failure>& failures) const;
  Result<std::vector<ChangeKind>> Kinds(const arrow::RecordBatch& rows,
                                        std::vector<Failure>& failures) const;
  Result<ArrayPtr> Unchanged(const arrow::RecordBatch& rows) const;
  Status Check(const arrow::RecordBatch& fitted, const std::vector<ChangeKind>& kinds,
               const arrow::Array& unchanged, std::vector<Failure>& failures) const;

  const TableLog& log_;
  WriteRules rules_;
  SchemaPtr input_;
  TableLayout layout_;
  /// Names a column that the input lacks, and that only deletes can do without.
  Status lacking_;
  // Input columns, or -1:
  int deleted_ = -1;
  int operation_ = -1;
  int unchanged_ = -1;
  std::vector<int> key_;
};

}  // namespace headrace::tables
