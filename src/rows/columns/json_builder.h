#pragma once

#include "rows/columns/column.h"
#include "rows/columns/columns.h"
#include "rows/columns/json_reader.h"

namespace headrace {

/// Reads JSON records straight into the columns of a schema.
class JsonBuilder {
 public:
  /// Values are converted to a declared schema's types, and must have an inferred one's.
  JsonBuilder(const arrow::FieldVector& fields, const ToRowsOptions& options);

  /// `message` lies in a Messages buffer. An error is its fault, and leaves nothing behind.
  Status Append(std::string_view message);
  /// Adds the value of the one member of `message` to another builder's column.
  Status AppendTo(std::string_view message, Column& column);
  /// The rows since the last call.
  BatchPtr Finish();

 private:
  // Each is false at a fault.
  bool Value(JsonValue value, Column& column);
  bool Scalar(JsonValue& value, JsonType type, Column& column);
  bool Members(simdjson::ondemand::object& object, Column& column);
  bool HasRequired(Column& column);
  bool Entries(JsonValue& value, Column& column);
  bool Items(JsonValue& value, Column& column);
  bool Refuse(const Column& column, std::string_view found, std::string_view value);
  Status TakeFault(std::string_view message);
  std::string PathTo(std::string_view name) const;

  const ToRowsOptions& options_;
  bool is_declared_;
  Column root_;
  SchemaPtr schema_;
  JsonReader reader_;
  /// The names that lead to the value in hand.
  std::vector<const std::string*> path_;
  Status fault_;
};

}  // namespace headrace
