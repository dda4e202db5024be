#include "tables/hudi/table_config.h"

#include <arrow/api.h>
#include <zlib-ng.h>

#include <algorithm>

#include "core/text.h"
#include "tables/partitions.h"

namespace headrace::tables::hudi {
namespace {

constexpr std::string_view kSignature = "#Written by Headrace\n";
constexpr std::string_view kKeyGenerators = "org.apache.hudi.keygen.";
const std::string kKeyFields = "hoodie.table.recordkey.fields";
const std::string kPartitionFields = "hoodie.table.partition.fields";
const std::string kOrderField = "hoodie.table.precombine.field";
const std::string kKeyGenerator = "hoodie.table.keygenerator.class";
const std::string kHiveStyle = "hoodie.datasource.write.hive_style_partitioning";
const std::string kUrlEncode = "hoodie.datasource.write.partitionpath.urlencode";
const std::string kDropsColumns = "hoodie.datasource.write.drop.partition.columns";

/// `\uXXXX` stays as it is. What we read is ASCII, apart from JSON, where that means the same.
std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size() || text[i + 1] == 'u') {
      plain += text[i];
      continue;
    }
    const char escaped = text[++i];
    const size_t control = std::string_view("tnrf").find(escaped);
    plain += control == std::string_view::npos ? escaped : "\t\n\r\f"[control];
  }
  return plain;
}

/// For one line of ASCII.
std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || c == ':' || c == '=') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

/// Whether a folder of this name is inside the table, and seen by its readers.
bool IsPlainFolder(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && name.find('\0') == std::string_view::npos;
}

}  // namespace

TableConfig::TableConfig(std::string text) : text_(std::move(text)) {
  for (const std::string_view padded : Split(text_, '\n')) {
    const std::string_view line = Trim(padded);
    const size_t equals = line.find_first_of("=:");
    if (equals == std::string_view::npos || line.starts_with('#')) continue;
    values_[std::string(Trim(line.substr(0, equals)))] = Unescape(Trim(line.substr(equals + 1)));
  }
}

std::string TableConfig::Describe(std::string_view name, const TableLayout& layout,
                                  const std::string& avro_schema, bool fills_meta_columns) {
  std::vector<std::string> partitions;
  partitions.reserve(layout.partitions.size());
  for (const PartitionField& field : layout.partitions) partitions.push_back(field.column);
  const bool is_simple = partitions.size() == 1 && layout.key.size() <= 1;
  const std::string qualified = fmt::format(".{}", name);
  const uint32_t checksum =
      zng_crc32_z(0, reinterpret_cast<const uint8_t*>(qualified.data()), qualified.size());
  const std::vector<std::pair<std::string, std::string>> values = {
      {"hoodie.table.name", std::string(name)},
      {"hoodie.table.type", "COPY_ON_WRITE"},
      {"hoodie.table.version", "6"},
      {"hoodie.timeline.layout.version", "1"},
      {"hoodie.table.timeline.timezone", "UTC"},
      {"hoodie.table.base.file.format", "PARQUET"},
      {"hoodie.archivelog.folder", "archived"},
      {"hoodie.populate.meta.fields", fills_meta_columns ? "true" : "false"},
      {kKeyFields, Join(layout.key, ",")},
      {kOrderField, layout.order_by},
      {kPartitionFields, Join(partitions, ",")},
      {kKeyGenerator, fmt::format("{}{}KeyGenerator", kKeyGenerators,
                                  partitions.empty() ? "Nonpartitioned"
                                  : is_simple        ? "Simple"
                                                     : "Complex")},
      {kHiveStyle, "true"},
      {kUrlEncode, "true"},
      {kDropsColumns, "false"},
      {"hoodie.table.create.schema", avro_schema},
      {"hoodie.table.checksum", std::to_string(checksum)},
  };
  std::string text(kSignature);
  for (const auto& [key, value] : values) {
    if (!value.empty()) text += fmt::format("{}={}\n", key, Escape(value));
  }
  return text;
}

bool TableConfig::is_ours() const { return text_.starts_with(kSignature); }
bool TableConfig::names_partition_columns() const { return Get(kHiveStyle) == "true"; }
bool TableConfig::escapes_folders() const { return Get(kUrlEncode) == "true"; }

Status TableConfig::CheckReadable() const {
  if (const std::string version = Get("hoodie.table.version"); version != "6") {
    return Failed("table version {} is not supported, only version 6",
                  version.empty() ? "0" : Printable(version));
  }
  if (Get("hoodie.table.type") == "MERGE_ON_READ") {
    return Failed("merge-on-read tables are not supported, only copy-on-write");
  }
  if (const std::string format = Get("hoodie.table.base.file.format");
      !format.empty() && Lowercase(format) != "parquet") {
    return Failed("the base file format {} is not supported", Printable(format));
  }
  if (Get(kDropsColumns) == "true") {
    return Failed("dropped partition columns ({}) are not supported", kDropsColumns);
  }
  if (!Get("hoodie.bootstrap.base.path").empty()) {
    return Failed("bootstrapped tables (hoodie.bootstrap.base.path) are not supported");
  }
  return {};
}

Status TableConfig::CheckWritable(Operation operation) const {
  if (!Get("hoodie.table.metadata.partitions").empty() ||
      !Get("hoodie.table.metadata.partitions.inflight").empty()) {
    return Failed("writing to a table that has a metadata table is not supported")
        .Hint("a Spark commit with hoodie.metadata.enable=false removes it");
  }
  if (Get("hoodie.table.cdc.enabled") == "true") {
    return Failed("writing change logs (hoodie.table.cdc.enabled) is not supported");
  }
  if (Get("hoodie.index.type") == "BUCKET") {
    return Failed("writing to a table with a bucket index is not supported");
  }
  if (!knows_key_generator()) {
    return Failed("writing with the key generator {} is not supported", Printable(key_generator()));
  }
  if (!is_ours() && fills_meta_columns() && names_key_columns() &&
      GetList(kKeyFields).size() == 1) {
    return Failed(
        "writing with ComplexKeyGenerator and one key column is not supported, since Hudi's "
        "releases spell such keys differently");
  }
  const std::string payload = Get("hoodie.compaction.payload.class");
  if (operation == Operation::kUpsert && !payload.empty() &&
      !payload.ends_with(".OverwriteWithLatestAvroPayload") &&
      !payload.ends_with(".DefaultHoodieRecordPayload")) {
    return Failed("upserts with the payload class {} are not supported", Printable(payload));
  }
  return {};
}

TableLayout TableConfig::LayoutWith(SchemaPtr schema) const {
  TableLayout layout{
      .schema = std::move(schema), .key = GetList(kKeyFields), .order_by = Get(kOrderField)};
  // Hudi's default, `ts`, is recorded whether or not there is such a column.
  if (layout.schema->GetFieldIndex(layout.order_by) < 0 &&
      layout.order_by.find('.') == std::string::npos) {
    layout.order_by.clear();
  }
  if (!knows_key_generator() || key_generator().starts_with("Nonpartitioned")) return layout;
  for (const std::string& column : GetList(kPartitionFields)) {
    const auto field = layout.schema->GetFieldByName(column);
    if (!field || !CanBeValue(*field->type())) {
      layout.partitions.clear();
      break;
    }
    layout.partitions.push_back({column});
  }
  return layout;
}

Result<std::string> TableConfig::FolderOf(const TableLayout& layout,
                                          const std::vector<Value>& values) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string& column = layout.partitions[i].column;
    std::string text(kNullPartition);
    if (!values[i].is_null()) {
      text = ValueText(values[i], *layout.schema->GetFieldByName(column)->type());
      if (escapes_folders())
        text = text == kNullPartition ? "%5F" + text.substr(1) : EscapeForPath(text);
    }
    parts.push_back((names_partition_columns() ? column + '=' : "") + text);
    const std::vector<std::string_view> folders = Split(parts.back(), '/');
    if (parts.back().empty() || !std::ranges::all_of(folders, IsPlainFolder) ||
        (folders.size() > 1 && values.size() > 1)) {
      return Failed("a value of `{}` cannot be a folder's name under this table's settings",
                    column);
    }
  }
  return Join(parts, "/");
}

std::optional<std::vector<Value>> TableConfig::PartitionOf(const TableLayout& layout,
                                                           std::string_view folder) const {
  if (folder.empty() != layout.partitions.empty()) return std::nullopt;
  std::vector<Value> values;
  if (folder.empty()) return values;
  // Hudi lets the value of a sole column span several folders, as in `2027/01/02`.
  const auto parts = layout.partitions.size() == 1 ? std::vector{folder} : Split(folder, '/');
  if (parts.size() != layout.partitions.size()) return std::nullopt;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string& column = layout.partitions[i].column;
    const std::string prefix = names_partition_columns() ? column + '=' : "";
    if (!parts[i].starts_with(prefix)) return std::nullopt;
    const std::string_view text = parts[i].substr(prefix.size());
    std::optional<Value> value =
        text == kNullPartition
            ? std::optional<Value>(std::in_place)
            : ParseValue(escapes_folders() ? UnescapePath(text) : std::string(text),
                         *layout.schema->GetFieldByName(column)->type());
    if (!value.has_value()) return std::nullopt;
    values.push_back(std::move(*value));
  }
  return values;
}

std::string TableConfig::Get(const std::string& key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? found->second : "";
}

std::vector<std::string> TableConfig::GetList(const std::string& key) const {
  const std::string text = Get(key);
  std::vector<std::string> items;
  for (const std::string_view item : Split(text, ',')) {
    if (!Trim(item).empty()) items.emplace_back(Trim(item));
  }
  return items;
}

std::string TableConfig::key_generator() const {
  const std::string name = Get(kKeyGenerator);
  return name.starts_with(kKeyGenerators) ? name.substr(kKeyGenerators.size()) : name;
}

bool TableConfig::knows_key_generator() const {
  const std::string name = key_generator();
  for (const std::string kind : {"Simple", "Complex", "Nonpartitioned"}) {
    if (name == kind + "KeyGenerator" || name == kind + "AvroKeyGenerator") return true;
  }
  return name.empty();
}

}  // namespace headrace::tables::hudi
