#pragma once

// Changing the types of columns without changing their values.

#include <functional>

#include "rows/arrow_rows.h"

namespace headrace {

bool IsJsonText(const arrow::DataType& type);

/// The array's validity bits, starting at its first value.
Result<std::shared_ptr<arrow::Buffer>> Validity(const arrow::Array& array);

/// Sixteen bytes in their usual five groups of hex digits.
std::string SpellUuid(std::string_view bytes);

/// Gives the type that is to stand for another.
using TypeRule = std::function<TypePtr(const TypePtr&)>;

/// The nearest of the types that steps work with. It leaves a type's children as they are.
TypePtr PlainType(const TypePtr& type);
/// For formats that have no timestamps in seconds.
TypePtr InMillisecondsOrFiner(const TypePtr& type);

/// For formats whose only integers are signed, of 32 or 64 bits. Other types stay as they are.
TypePtr InSignedIntegers(const TypePtr& type);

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
