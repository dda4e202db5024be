#pragma once

#include "tables/table_log.h"

namespace headrace::tables::hudi {

inline const std::string kConfigPath = ".hoodie/hoodie.properties";

/// What `hoodie.properties` says.
class TableConfig {
 public:
  /// Of a table that is not there.
  TableConfig() = default;
  explicit TableConfig(std::string text);

  /// The text for a new table.
  static std::string Describe(std::string_view name, const TableLayout& layout,
                              const std::string& avro_schema, bool fills_meta_columns);

  const std::string& text() const { return text_; }
  /// Whether Describe wrote it, and no other program has since.
  bool is_ours() const;
  std::string name() const { return Get("hoodie.table.name"); }
  std::string first_schema() const { return Get("hoodie.table.create.schema"); }
  bool fills_meta_columns() const { return Get("hoodie.populate.meta.fields") != "false"; }
  /// Whether every text has a folder of its own, apart from that of null.
  bool keeps_any_partition_text() const { return names_partition_columns() && escapes_folders(); }
  bool is_in_utc() const { return Get("hoodie.table.timeline.timezone") == "UTC"; }
  /// Whether a record key reads `column:value`, even if there is one column.
  bool names_key_columns() const { return key_generator().starts_with("Complex"); }

  Status CheckReadable() const;
  Status CheckWritable(Operation operation) const;

  /// It has no partitions if the folders' names are not the columns' values.
  TableLayout LayoutWith(SchemaPtr schema) const;
  /// Relative, with no `/` at its end.
  Result<std::string> FolderOf(const TableLayout& layout, const std::vector<Value>& values) const;
  /// Nothing if FolderOf gives no such folder.
  std::optional<std::vector<Value>> PartitionOf(const TableLayout& layout,
                                                std::string_view folder) const;

 private:
  std::string Get(const std::string& key) const;
  std::vector<std::string> GetList(const std::string& key) const;
  bool names_partition_columns() const;
  bool escapes_folders() const;
  /// Without Hudi's package.
  std::string key_generator() const;
  bool knows_key_generator() const;

  std::string text_;
  std::map<std::string, std::string> values_;
};

}  // namespace headrace::tables::hudi
