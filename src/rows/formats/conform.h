#pragma once

// Changing the types of columns without changing their values.

#include <functional>

#include "rows/arrow_rows.h"

namespace headrace {

bool IsJsonText(const arrow::DataType& type);

/// Gives the type that is to stand for another.
using TypeRule = std::function<TypePtr(const TypePtr&)>;

/// Applies `rule` to every type at every depth, outermost first, and lets every field be null.
SchemaPtr ReplaceTypes(const arrow::Schema& schema, const TypeRule& rule);

/// A file's columns in the types that steps work with, or an error naming one that has none.
Result<SchemaPtr> PlainSchema(const arrow::Schema& schema);

/// The columns of both, matched by name and widened. An error names a column and its two types.
Result<SchemaPtr> Unify(const SchemaPtr& earlier, const SchemaPtr& later);

/// `batch` in a schema made from its own by the functions above. Columns that it lacks are null.
/// A value that its new type cannot hold exactly is an error.
Result<BatchPtr> Conform(const BatchPtr& batch, const SchemaPtr& schema);

}  // namespace headrace
