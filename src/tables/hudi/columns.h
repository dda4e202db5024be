#pragma once

// A table's columns as Hudi has them: an Avro schema, and five of its own before the user's.

#include "tables/hudi/table_config.h"

namespace headrace::tables::hudi {

const arrow::FieldVector& MetaFields();
bool IsMetaColumn(const std::string& name);

/// Without Hudi's own.
Result<SchemaPtr> ParseSchema(const std::string& avro_schema);
/// The columns that have not changed since the `earlier` schema, if there is one, keep their
/// definitions, which can say more than their types do.
Result<std::string> DescribeSchema(const arrow::Schema& schema, const std::string& earlier);

/// As TableLog::MetaColumns. `path` is that of the base file.
Result<arrow::ArrayVector> FillMetaColumns(const TableConfig& config, const TableLayout& layout,
                                           std::string_view path, const arrow::RecordBatch& rows,
                                           int64_t rows_before, const arrow::ArrayVector& carried);

}  // namespace headrace::tables::hudi
