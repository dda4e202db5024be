#pragma once

#include "core/table_request.h"
#include "tables/table.h"

namespace headrace::tables {

Status RunCommand(const TableRequest& request);

/// What an engine has to be told of a table, or of a plain folder.
struct ExternalTable {
  /// As in TableRequest.
  std::string format{};
  /// A Store::uri.
  std::string location{};
  /// With the partition columns.
  SchemaPtr schema{};
  std::vector<std::string> partition_columns{};
  /// For Hudi: the values of each partition as text, by its folder.
  std::map<std::string, std::vector<std::string>> partitions{};
};

/// From the footers and the `name=value` folders of the Parquet files in `store`.
Result<ExternalTable> ExamineParquetFolder(Store& store);

/// The statements that declare it to Hive or Trino. `name` can have a schema and a dot before it.
Result<std::string> Ddl(const ExternalTable& table, std::string_view dialect,
                        std::string_view name);

Status Restore(TableLog& log, const TableRequest& request);

}  // namespace headrace::tables
