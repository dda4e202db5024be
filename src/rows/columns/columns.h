#pragma once

// Text to typed columns and back, and schemas.

#include <memory>
#include <string>

#include "core/earlier_steps.h"
#include "core/setting.h"
#include "core/step.h"
#include "rows/arrow_rows.h"

namespace headrace {

struct ToRowsOptions {
  /// kMessages or kCsv.
  Shape from = Shape::kMessages;
  /// Null to infer one, which makes the step a Learner.
  SchemaPtr declared{};
  /// If not empty, only these top-level fields, in any letter case, become columns.
  std::vector<std::string> only{};
  /// Whether a record that lacks a declared column fails, even if the column may be null.
  bool needs_every_column = false;

  /// As in RowsWanted.
  EarlierSteps earlier{};
};

std::unique_ptr<Step> NewToRowsStep(ToRowsOptions options);
std::unique_ptr<Step> NewToMessagesStep();

/// Checks, casts and orders the rows that `owner` makes. `place` is that of the declaration.
std::unique_ptr<Step> NewDeclaredColumnsStep(SchemaPtr declared, std::string owner, Place place);

/// Appends one value as JSON.
void AppendJson(const arrow::Array& array, int64_t index, std::string& out);
void AppendRowJson(const arrow::RecordBatch& batch, int64_t row, std::string& out);

/// Such as "int64", "decimal(10,2)" or "list<struct<a: string>>". ParseType reads it back, and
/// also takes the usual SQL and BigQuery names.
std::string TypeName(const arrow::DataType& type);
Result<TypePtr> ParseType(std::string_view name);
/// `type` can end in `not null`.
Result<std::shared_ptr<arrow::Field>> ParseField(std::string name, std::string_view type);

/// A map or list of columns written in place, or the path of a schema file: ours, Avro's or
/// BigQuery's.
Result<SchemaPtr> LoadSchema(const Setting& declaration);
/// As a schema file of ours.
std::string FormatSchema(const arrow::Schema& schema);

Result<std::shared_ptr<const Rows>> ReviveRows(const Messages& texts, const std::string& layout);

}  // namespace headrace
