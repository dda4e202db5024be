#pragma once

// A table's columns as Hudi has them: an Avro schema, and five of its own before the user's.

#include "tables/hudi/table_config.h"

namespace headrace::tables::hudi {

inline constexpr std::array<std::string_view, 5> kMetaColumns = {
    "_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key", "_hoodie_partition_path",
    "_hoodie_file_name"};
/// Those that stay with a row when it is carried to another file. The rest describe the file.
inline constexpr auto kRowColumns = std::span(kMetaColumns).first<3>();

bool IsMetaColumn(std::string_view name);
arrow::FieldVector TextFields(std::span<const std::string_view> names);

/// Without Hudi's own.
Result<SchemaPtr> ParseSchema(const std::string& avro_schema);
/// The columns that have not changed since the `earlier` schema, if there is one, keep their
/// definitions, which can say more than their types do.
Result<std::string> DescribeSchema(const arrow::Schema& schema, const std::string& earlier);

/// The kRowColumns of new or changed rows, which follow `rows_before` others in the file at `path`.
Result<arrow::ArrayVector> FillRowColumns(const TableConfig& config, const TableLayout& layout,
                                          std::string_view path, const arrow::RecordBatch& rows,
                                          int64_t rows_before);

}  // namespace headrace::tables::hudi
