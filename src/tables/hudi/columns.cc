#include "tables/hudi/columns.h"

#include <arrow/api.h>
#include <arrow/compute/cast.h>

#include <algorithm>

#include "rows/formats/avro/datum_encoder.h"
#include "rows/formats/avro_schema.h"
#include "tables/hudi/timeline.h"

namespace headrace::tables::hudi {
namespace {

using arrow::Type;

/// Turns what AvroSchemaOf gave for `field` into what Hudi expects: a decimal is `fixed`, as it is
/// in Parquet, only a nullable field is a union, and a type's name depends only on its `path`.
void Adapt(const arrow::Field& field, const std::string& path, Json& branches) {
  const arrow::DataType& type = *field.type();
  Json described = std::move(branches.back());
  if (type.id() == Type::STRUCT) {
    described["name"] = "Record";
    described["namespace"] = path;
    for (int i = 0; i < type.num_fields(); ++i) {
      const arrow::Field& child = *type.field(i);
      Json& member = described["fields"][i];
      Adapt(child, path + '.' + child.name(), member["type"]);
      if (!child.nullable()) member.erase("default");
    }
  } else if (type.id() == Type::LIST) {
    Adapt(*type.field(0), path, described["items"]);
  } else if (type.id() == Type::MAP) {
    Adapt(*static_cast<const arrow::MapType&>(type).item_field(), path, described["values"]);
  } else if (type.id() == Type::DECIMAL128) {
    const int32_t precision = static_cast<const arrow::DecimalType&>(type).precision();
    described.update({{"type", "fixed"},
                      {"name", "Decimal"},
                      {"namespace", path},
                      {"size", arrow::DecimalType::DecimalSize(precision)}});
  }
  const bool is_union = field.nullable() && type.id() != Type::NA;
  branches = is_union ? Json::array({"null", std::move(described)}) : std::move(described);
}

/// Builds a text column in place, a piece at a time.
class TextColumn {
 public:
  explicit TextColumn(int64_t rows) {
    offsets_.reserve(rows + 1);
    offsets_.push_back(0);
  }

  void Reserve(size_t bytes) { bytes_.reserve(bytes); }
  void Append(std::string_view text) { bytes_ += text; }
  void Append(int64_t number) {
    const fmt::format_int digits(number);
    bytes_.append(digits.data(), digits.size());
  }
  void EndRow() { offsets_.push_back(static_cast<int32_t>(bytes_.size())); }

  Result<ArrayPtr> Finish() {
    if (bytes_.size() > INT32_MAX) return Failed("a batch has too many rows for Hudi's columns");
    const auto rows = static_cast<int64_t>(offsets_.size() - 1);
    return std::make_shared<arrow::StringArray>(rows,
                                                arrow::Buffer::FromVector(std::move(offsets_)),
                                                arrow::Buffer::FromString(std::move(bytes_)));
  }

 private:
  std::vector<int32_t> offsets_;
  std::string bytes_;
};

Result<ArrayPtr> Repeat(std::string_view text, int64_t rows) {
  TextColumn column(rows);
  column.Reserve(text.size() * rows);
  for (int64_t row = 0; row < rows; ++row) {
    column.Append(text);
    column.EndRow();
  }
  return column.Finish();
}

Result<ArrayPtr> SequenceNumbers(const BaseFileName& file, int64_t first, int64_t rows) {
  const std::string prefix = fmt::format("{}_{}_", file.instant, file.task);
  TextColumn column(rows);
  column.Reserve((prefix.size() + fmt::format_int(first + rows).size()) * rows);
  for (int64_t row = 0; row < rows; ++row) {
    column.Append(prefix);
    column.Append(first + row);
    column.EndRow();
  }
  return column.Finish();
}

Result<ArrayPtr> KeyText(const arrow::RecordBatch& rows, const std::string& name) {
  ArrayPtr column = rows.GetColumnByName(name);
  if (!column) return Failed("the key column `{}` is missing", name);
  // Hudi spells a timestamp as its number.
  if (column->type_id() == Type::TIMESTAMP) {
    HR_ASSIGN(column, FromArrow(column->View(arrow::int64())));
  }
  if (column->type_id() == Type::BINARY) {
    const auto& values = static_cast<const arrow::BinaryArray&>(*column);
    TextColumn hex(values.length());
    for (int64_t row = 0; row < values.length(); ++row) {
      for (const char byte : values.GetView(row)) {
        hex.Append(fmt::format("{:02x}", static_cast<uint8_t>(byte)));
      }
      hex.EndRow();
    }
    return hex.Finish();
  }
  return FromArrow(arrow::compute::Cast(*column, arrow::utf8()));
}

Result<ArrayPtr> RecordKeys(const std::vector<std::string>& key, bool names_columns,
                            const arrow::RecordBatch& rows) {
  if (key.size() == 1 && !names_columns) return KeyText(rows, key.front());
  arrow::ArrayVector parts;
  std::vector<std::string> labels;
  for (const std::string& name : key) {
    HR_ASSIGN(parts.emplace_back(), KeyText(rows, name));
    labels.push_back(fmt::format("{}{}:", labels.empty() ? "" : ",", name));
  }
  TextColumn column(rows.num_rows());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto& part = static_cast<const arrow::StringArray&>(*parts[i]);
      const std::string_view text = part.IsNull(row) ? "__null__" : part.GetView(row);
      column.Append(labels[i]);
      column.Append(text.empty() ? "__empty__" : text);
    }
    column.EndRow();
  }
  return column.Finish();
}

}  // namespace

arrow::FieldVector TextFields(std::span<const std::string_view> names) {
  arrow::FieldVector fields;
  for (const std::string_view name : names)
    fields.push_back(arrow::field(std::string(name), arrow::utf8()));
  return fields;
}

bool IsMetaColumn(std::string_view name) { return std::ranges::count(kMetaColumns, name) > 0; }

Result<SchemaPtr> ParseSchema(const std::string& avro_schema) {
  const Json parsed = Json::parse(avro_schema, nullptr, false);
  if (!parsed.contains("fields")) return Failed("the schema is missing or is not an Avro record");
  HR_ASSIGN(const SchemaPtr schema, ColumnsOfAvroSchema(parsed));
  arrow::FieldVector fields = schema->fields();
  std::erase_if(fields, [](const auto& field) { return IsMetaColumn(field->name()); });
  return arrow::schema(std::move(fields));
}

Result<std::string> DescribeSchema(const arrow::Schema& schema, const std::string& earlier) {
  HR_ASSIGN(const std::string plain, AvroSchemaOf(schema));
  Json record = Json::array({Json::parse(plain)});
  Adapt(*arrow::field("", arrow::struct_(schema.fields()), false), "hoodie", record);
  if (earlier.empty()) return Dump(record);

  HR_ASSIGN(const SchemaPtr earlier_columns, ParseSchema(earlier));
  Json kept = Json::parse(earlier);
  for (const Json& definition : kept.at("fields")) {
    const std::string name = definition.at("name");
    const int index = schema.GetFieldIndex(name);
    if (index >= 0 && schema.field(index)->Equals(earlier_columns->GetFieldByName(name))) {
      record["fields"][index] = definition;
    }
  }
  kept["fields"] = std::move(record["fields"]);
  // A definition that was kept can refer to a type that was defined in one that was not.
  return ColumnsOfAvroSchema(kept).ok() ? Dump(kept) : DescribeSchema(schema, "");
}

Result<arrow::ArrayVector> FillRowColumns(const TableConfig& config, const TableLayout& layout,
                                          std::string_view path, const arrow::RecordBatch& rows,
                                          int64_t rows_before) {
  const BaseFileName file = *BaseFileName::Parse(path);
  HR_ASSIGN(const ArrayPtr times, Repeat(file.instant, rows.num_rows()));
  HR_ASSIGN(const ArrayPtr numbers, SequenceNumbers(file, rows_before, rows.num_rows()));
  // Without a key, Hudi makes one up in the form of a sequence number.
  if (layout.key.empty()) return arrow::ArrayVector{times, numbers, numbers};
  // An overwrite can give our own table another key, which its properties do not have yet.
  const bool names_columns =
      config.is_ours() ? layout.partitions.size() > 1 : config.names_key_columns();
  HR_ASSIGN(const ArrayPtr keys, RecordKeys(layout.key, names_columns, rows));
  return arrow::ArrayVector{times, numbers, keys};
}

}  // namespace headrace::tables::hudi
