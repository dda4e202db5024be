#include <arrow/api.h>

#include <algorithm>

#include "core/text.h"
#include "rows/columns/columns.h"
#include "rows/formats/hive.h"
#include "tables/partitions.h"

namespace headrace {
namespace {

struct NamedValue {
  std::string column;
  std::optional<std::string> text;
};

std::vector<NamedValue> ValuesIn(std::string_view partition) {
  std::vector<NamedValue> values;
  for (const std::string_view folder : Split(partition, '/')) {
    const size_t equals = folder.find('=');
    const std::string_view text = folder.substr(equals + 1);
    values.push_back({tables::UnescapePath(folder.substr(0, equals))});
    if (text != tables::kNullPartition) values.back().text = tables::UnescapePath(text);
  }
  return values;
}

/// Only a type that would spell it the same, so that `007` stays text.
TypePtr InferType(const std::string& text) {
  for (const TypePtr& type : {arrow::int64(), arrow::date32(), arrow::boolean()}) {
    const std::optional<tables::Value> value = tables::ParseValue(text, *type);
    if (value && !value->is_null() && tables::ValueText(*value, *type) == text) return type;
  }
  return arrow::utf8();
}

TypePtr TypeOf(const NamedValue& value, const Json& declared) {
  if (declared.contains(value.column) && declared[value.column].is_string()) {
    const Result<TypePtr> type = ParseType(declared[value.column].get<std::string>());
    // The file may since have been moved to another folder.
    if (type.ok() && tables::CanBeValue(**type) &&
        (!value.text || tables::ParseValue(*value.text, **type)))
      return *type;
  }
  return value.text ? InferType(*value.text) : arrow::null();
}

TypePtr Widen(const TypePtr& one, const TypePtr& other) {
  if (one->id() == arrow::Type::NA || one->Equals(*other)) return other;
  if (other->id() == arrow::Type::NA) return one;
  return arrow::is_signed_integer(one->id()) && arrow::is_signed_integer(other->id())
             ? arrow::int64()
             : arrow::utf8();
}

}  // namespace

void PartitionTypes::Include(const std::string& partition, const std::string& declared) {
  const Json types = Json::parse(declared, nullptr, /*allow_exceptions=*/false);
  for (const NamedValue& value : ValuesIn(partition)) {
    auto column =
        std::ranges::find(columns_, value.column, &std::pair<std::string, TypePtr>::first);
    if (column == columns_.end()) column = columns_.emplace(column, value.column, arrow::null());
    column->second = Widen(column->second, TypeOf(value, types));
  }
}

SchemaPtr PartitionTypes::AddTo(const SchemaPtr& schema) const {
  if (columns_.empty()) return schema;
  arrow::FieldVector fields = schema->fields();
  for (const auto& [name, type] : columns_) {
    if (schema->GetFieldIndex(name) < 0) fields.push_back(arrow::field(name, type));
  }
  return arrow::schema(std::move(fields));
}

Result<BatchPtr> WithPartition(BatchPtr rows, const std::string& partition,
                               const arrow::Schema& schema) {
  for (const auto& [column, text] : ValuesIn(partition)) {
    const std::shared_ptr<arrow::Field> field = schema.GetFieldByName(column);
    if (!text || !field || rows->schema()->GetFieldIndex(column) >= 0) continue;
    const std::optional<tables::Value> value = tables::CanBeValue(*field->type())
                                                   ? tables::ParseValue(*text, *field->type())
                                                   : std::nullopt;
    if (!value)
      return Failed("its folder gives `{}` the value `{}`, where other files have {}", column,
                    *text, TypeName(*field->type()));
    HR_ASSIGN(const ArrayPtr one, tables::ArrayOf(*value, field->type()));
    HR_ASSIGN(const auto scalar, FromArrow(one->GetScalar(0)));
    HR_ASSIGN(const ArrayPtr all, FromArrow(arrow::MakeArrayFromScalar(*scalar, rows->num_rows())));
    HR_ASSIGN(rows, FromArrow(rows->AddColumn(rows->num_columns(), field, all)));
  }
  return rows;
}

}  // namespace headrace
