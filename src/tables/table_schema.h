#pragma once

// How a table's columns grow to hold new rows, and how rows are fitted to them.

#include <functional>

#include "tables/table_log.h"

namespace headrace::tables {

/// Empty if it has none.
std::string FieldId(const arrow::Field& field);

/// `table`, which may be null, with the fields and promotions that rows of `incoming` call for.
/// A field that has only been null waits until it has a type. Two fields that would share a name
/// are an error.
Result<SchemaPtr> Evolve(const TableLog& log, const SchemaPtr& table,
                         const arrow::Schema& incoming);

/// Whether a file of the schema `ours` reads correctly in a table of the schema `table`.
bool Covers(const TableLog& log, const arrow::FieldVector& table, const arrow::FieldVector& ours);

/// `rows` in a schema from Evolve. A value that does not fit exactly is null, and adds to
/// `failures`.
Result<BatchPtr> Fit(const TableLog& log, const arrow::RecordBatch& rows, const SchemaPtr& schema,
                     std::vector<Failure>& failures);

}  // namespace headrace::tables
