#pragma once

#include "tables/table_log.h"

namespace headrace::tables {

/// Whether its values can be Values.
bool CanBeValue(const arrow::DataType& type);
Value ValueAt(const arrow::Array& array, int64_t index);
/// `value` as a one-row array of that type.
Result<ArrayPtr> ArrayOf(const Value& value, const TypePtr& type);

/// As Hive and Delta write it: `2027-01-02`, `2027-01-02 10:00:00.000001`. Not for null.
std::string ValueText(const Value& value, const arrow::DataType& type);
/// Also reads ISO 8601. Nothing if the text is no value of the type.
std::optional<Value> ParseValue(std::string_view text, const arrow::DataType& type);

/// The folder name of a null value.
inline constexpr std::string_view kNullPartition = "__HIVE_DEFAULT_PARTITION__";
/// With %XX for each character that Hive escapes in a folder's name.
std::string EscapeForPath(std::string_view text);
std::string UnescapePath(std::string_view text);
/// Empty, or such as `region=eu/day=2027-01-02/`.
std::string PartitionFolder(const TableLayout& layout, const std::vector<Value>& values);

/// An item of `partition_by`.
struct PartitionChoice {
  std::string column;
  /// For `date(ts)`, whose column is `ts_date`: the column that it is the date of.
  std::string date_of{};

  static PartitionChoice Parse(const std::string& text);
};

/// The dates in UTC of dates, timestamps or text. Text that is no time is added to `failures`.
Result<ArrayPtr> DateOf(const arrow::Array& times, const std::string& name,
                        std::vector<Failure>& failures);

struct PartitionRows {
  std::vector<Value> values;
  /// Ascending.
  std::vector<uint32_t> rows;
};

/// Groups `count` rows by their values in `columns`, in the order in which the groups appear.
std::vector<PartitionRows> GroupRows(const arrow::ArrayVector& columns, int64_t count);
/// For each PartitionField, its value in each row.
Result<arrow::ArrayVector> PartitionColumns(const TableLog& log, const TableLayout& layout,
                                            const arrow::RecordBatch& rows);

}  // namespace headrace::tables
