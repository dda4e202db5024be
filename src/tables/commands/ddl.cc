#include <arrow/api.h>

#include <set>

#include "core/text.h"
#include "tables/commands/commands.h"

namespace headrace::tables {
namespace {

using arrow::Type;

bool IsControl(char c) { return static_cast<uint8_t>(c) < 0x20 || c == 0x7F; }

std::string Doubled(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

/// Spells names, text and types for one engine, and remembers the first thing that it could not.
class Speller {
 public:
  explicit Speller(bool is_hive) : is_hive_(is_hive) {}

  const Status& status() const { return status_; }

  std::string Name(std::string_view name) {
    // Hive's clients split statements and substitute variables without regard to backticks, and its
    // metastore keeps columns in lists that these marks would break.
    const bool upsets_hive = name.find_first_of(".:,;") != std::string_view::npos ||
                             name.find("${") != std::string_view::npos;
    if (name.empty() || std::ranges::any_of(name, IsControl) || (is_hive_ && upsets_hive))
      Refuse(fmt::format("the name `{}`", Printable(name)));
    return Doubled(name, is_hive_ ? '`' : '"');
  }

  std::string TableName(std::string_view dotted) {
    std::vector<std::string> parts;
    for (const std::string_view part : Split(dotted, '.')) parts.push_back(Name(part));
    return Join(parts, ".");
  }

  std::string Text(std::string_view text) {
    if (!is_hive_) {
      if (std::ranges::any_of(text, IsControl))
        Refuse(fmt::format("the text `{}`", Printable(text)));
      return Doubled(text, '\'');
    }
    std::string quoted = "'";
    for (const char c : text) {
      if (IsControl(c) || c == ';' || c == '$') {
        quoted += fmt::format("\\{:03o}", static_cast<uint8_t>(c));
      } else {
        quoted.append(c == '\'' || c == '\\' ? 1 : 0, '\\') += c;
      }
    }
    return quoted + "'";
  }

  /// One a line, in brackets.
  std::string Columns(const arrow::FieldVector& fields) {
    if (fields.empty()) Refuse("a table with no columns but those of its partitions");
    return fmt::format("(\n  {}\n)", Join(Fields(fields, " "), ",\n  "));
  }

 private:
  void Refuse(std::string_view what) {
    if (status_.ok())
      status_ = Failed("{} cannot be declared to {}", what, is_hive_ ? "Hive" : "Trino");
  }

  std::vector<std::string> Fields(const arrow::FieldVector& fields, std::string_view separator) {
    std::vector<std::string> spelt;
    std::set<std::string> seen;
    for (const auto& field : fields) {
      if (!seen.insert(Lowercase(field->name())).second)
        Refuse(fmt::format("`{}`, which differs from another name only in letter case,",
                           field->name()));
      spelt.push_back(Name(field->name()).append(separator).append(TypeOf(*field->type())));
    }
    return spelt;
  }

  std::string Nested(std::string_view kind, const std::vector<std::string>& parts) const {
    return fmt::format("{}{}{}{}", kind, is_hive_ ? '<' : '(', Join(parts, ", "),
                       is_hive_ ? '>' : ')');
  }

  std::string TypeOf(const arrow::DataType& type) {
    switch (type.id()) {
      case Type::BOOL:
        return "BOOLEAN";
      case Type::INT8:
        return "TINYINT";
      case Type::INT16:
      case Type::UINT8:
        return "SMALLINT";
      case Type::INT32:
      case Type::UINT16:
        return is_hive_ ? "INT" : "INTEGER";
      case Type::INT64:
      case Type::UINT32:
        return "BIGINT";
      case Type::FLOAT:
        return is_hive_ ? "FLOAT" : "REAL";
      case Type::DOUBLE:
        return "DOUBLE";
      case Type::DECIMAL128: {
        const auto& decimal = static_cast<const arrow::DecimalType&>(type);
        return fmt::format("DECIMAL({},{})", decimal.precision(), decimal.scale());
      }
      case Type::NA:
      case Type::STRING:
      case Type::EXTENSION:
        return is_hive_ ? "STRING" : "VARCHAR";
      case Type::BINARY:
        return is_hive_ ? "BINARY" : "VARBINARY";
      case Type::DATE32:
        return "DATE";
      case Type::TIMESTAMP:
        return "TIMESTAMP";
      case Type::LIST:
        return Nested("ARRAY", {TypeOf(*type.field(0)->type())});
      case Type::MAP: {
        const auto& map = static_cast<const arrow::MapType&>(type);
        return Nested("MAP", {TypeOf(*map.key_type()), TypeOf(*map.item_type())});
      }
      case Type::STRUCT:
        return Nested(is_hive_ ? "STRUCT" : "ROW", Fields(type.fields(), is_hive_ ? ":" : " "));
      default:
        Refuse(fmt::format("the type {}", type.ToString()));
        return "";
    }
  }

  bool is_hive_;
  Status status_;
};

std::string UrlOf(const ExternalTable& table) {
  return IsRemote(table.location) ? table.location : "file://" + table.location;
}

arrow::FieldVector DataFields(const ExternalTable& table) {
  arrow::FieldVector fields = table.schema->fields();
  std::erase_if(fields, [&](const auto& field) {
    return std::ranges::count(table.partition_columns, field->name()) > 0;
  });
  return fields;
}

arrow::FieldVector PartitionFields(const ExternalTable& table) {
  arrow::FieldVector fields;
  for (const std::string& column : table.partition_columns)
    fields.push_back(table.schema->GetFieldByName(column));
  return fields;
}

std::string ForHive(const ExternalTable& table, std::string_view dotted, Speller& spell) {
  const std::string name = spell.TableName(dotted);
  const std::string location = "\nLOCATION " + spell.Text(UrlOf(table));
  std::string text = "CREATE EXTERNAL TABLE " + name;
  if (table.format == "iceberg") {
    return text + "\nSTORED BY 'org.apache.iceberg.mr.hive.HiveIcebergStorageHandler'" + location +
           "\nTBLPROPERTIES ('iceberg.catalog'='location_based_table');\n";
  }
  text += " " + spell.Columns(DataFields(table));
  if (table.format == "delta")
    return text + "\nSTORED BY 'io.delta.hive.DeltaStorageHandler'" + location + ";\n";
  const bool is_partitioned = !table.partition_columns.empty();
  if (is_partitioned) text += "\nPARTITIONED BY " + spell.Columns(PartitionFields(table));
  if (table.format.empty()) {
    return text + "\nSTORED AS PARQUET" + location + ";\n" +
           (is_partitioned ? fmt::format("MSCK REPAIR TABLE {};\n", name) : "");
  }
  text +=
      "\nROW FORMAT SERDE 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe'"
      "\nSTORED AS INPUTFORMAT 'org.apache.hudi.hadoop.HoodieParquetInputFormat'"
      "\nOUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat'";
  text += location + ";\n";
  // A Hudi table's folders need not be named as MSCK expects.
  for (const auto& [folder, values] : table.partitions) {
    std::vector<std::string> pairs;
    pairs.reserve(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      pairs.push_back(spell.Name(table.partition_columns[i]) + "=" + spell.Text(values[i]));
    text += fmt::format("ALTER TABLE {} ADD IF NOT EXISTS PARTITION ({}) LOCATION {};\n", name,
                        Join(pairs, ", "), spell.Text(UrlOf(table) + "/" + folder));
  }
  return text;
}

std::string ForTrino(const ExternalTable& table, std::string_view dotted, Speller& spell) {
  // Trino folds names to lower case, but not the text that stands for them.
  const std::string lower = Lowercase(dotted);
  const std::vector<std::string_view> parts = Split(lower, '.');
  const std::string name = spell.TableName(lower);
  const std::string arguments = fmt::format(
      "schema_name => {}, table_name => {}",
      parts.size() > 1 ? spell.Text(parts.front()) : "CURRENT_SCHEMA", spell.Text(parts.back()));
  const std::string location = spell.Text(UrlOf(table));
  if (!table.format.empty())
    return fmt::format("CALL system.register_table({}, table_location => {});\n", arguments,
                       location);

  arrow::FieldVector fields = DataFields(table);
  std::vector<std::string> partitions;
  for (const auto& field : PartitionFields(table)) {
    fields.push_back(field);
    partitions.push_back(spell.Text(Lowercase(field->name())));
  }
  const std::string text =
      fmt::format("CREATE TABLE {} {}\nWITH (\n  external_location = {},\n  format = 'PARQUET'",
                  name, spell.Columns(fields), location);
  if (partitions.empty()) return text + "\n);\n";
  return fmt::format(
      "{},\n  partitioned_by = ARRAY[{}]\n);\nCALL system.sync_partition_metadata({}, mode => "
      "'ADD');\n",
      text, Join(partitions, ", "), arguments);
}

}  // namespace

Result<std::string> Ddl(const ExternalTable& table, std::string_view dialect,
                        std::string_view name) {
  if (std::ranges::count(name, '.') > 1) return BadUsage("--name takes TABLE or SCHEMA.TABLE");
  const bool is_hive = dialect == "hive" || table.format == "hudi";
  Speller spell(is_hive);
  std::string text = is_hive ? ForHive(table, name, spell) : ForTrino(table, name, spell);
  HR_TRY(spell.status());
  if (is_hive && dialect != "hive")
    text.insert(0,
                "-- Run this in Hive: Trino reads Hudi tables from the metastore, and cannot "
                "declare them.\n");
  return text;
}

}  // namespace headrace::tables
