#include "tables/iceberg/manifest_schemas.h"

#include <arrow/api.h>

#include "core/text.h"

namespace headrace::tables::iceberg {
namespace {

Json Required(int id, std::string_view name, const Json& type) {
  return {{"name", name}, {"type", type}, {"field-id", id}};
}

Json Optional(int id, std::string_view name, const Json& type) {
  Json field = Required(id, name, Json::array({"null", type}));
  field["default"] = nullptr;
  return field;
}

Json Record(std::string_view name, const std::vector<Json>& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json List(int element_id, const Json& items) {
  return {{"type", "array"}, {"items", items}, {"element-id", element_id}};
}

Json PartitionType(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return "boolean";
    case arrow::Type::INT32:
      return "int";
    case arrow::Type::INT64:
      return "long";
    case arrow::Type::DATE32:
      return {{"type", "int"}, {"logicalType", "date"}};
    case arrow::Type::TIMESTAMP:
      return {
          {"type", "long"},
          {"logicalType", "timestamp-micros"},
          {"adjust-to-utc", !static_cast<const arrow::TimestampType&>(type).timezone().empty()}};
    default:
      return "string";
  }
}

/// Iceberg's spelling of a name that Avro forbids.
std::string AvroName(const SpecField& field) {
  std::string name = !field.name.empty() && IsDigit(field.name[0]) ? "_" : "";
  for (const char c : field.name) {
    const bool is_allowed =
        (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || IsDigit(c) || c == '_';
    name += is_allowed ? std::string(1, c) : fmt::format("_x{:X}", static_cast<uint8_t>(c));
  }
  return name;
}

}  // namespace

const std::string& ManifestListSchema() {
  static const Json kRange = Record(
      "r508", {Required(509, "contains_null", "boolean"), Optional(518, "contains_nan", "boolean"),
               Optional(510, "lower_bound", "bytes"), Optional(511, "upper_bound", "bytes")});
  static const std::string kSchema =
      Dump(Record("manifest_file", {
                                       Required(500, "manifest_path", "string"),
                                       Required(501, "manifest_length", "long"),
                                       Required(502, "partition_spec_id", "int"),
                                       Required(517, "content", "int"),
                                       Required(515, "sequence_number", "long"),
                                       Required(516, "min_sequence_number", "long"),
                                       Required(503, "added_snapshot_id", "long"),
                                       Required(504, "added_files_count", "int"),
                                       Required(505, "existing_files_count", "int"),
                                       Required(506, "deleted_files_count", "int"),
                                       Required(512, "added_rows_count", "long"),
                                       Required(513, "existing_rows_count", "long"),
                                       Required(514, "deleted_rows_count", "long"),
                                       Optional(507, "partitions", List(508, kRange)),
                                   }));
  return kSchema;
}

std::string ManifestSchema(const Spec& spec) {
  std::vector<Json> partition;
  partition.reserve(spec.fields.size());
  for (const SpecField& field : spec.fields)
    partition.push_back(Optional(field.id, AvroName(field), PartitionType(*field.type)));
  std::vector<Json> file = {
      Required(134, "content", "int"),        Required(100, "file_path", "string"),
      Required(101, "file_format", "string"), Required(102, "partition", Record("r102", partition)),
      Required(103, "record_count", "long"),  Required(104, "file_size_in_bytes", "long"),
  };
  for (const MetricMap& map : kMetricMaps) {
    const Json pair =
        Record(fmt::format("k{}_v{}", map.key_id, map.key_id + 1),
               {Required(map.key_id, "key", "int"),
                Required(map.key_id + 1, "value", map.has_bounds ? "bytes" : "long")});
    file.push_back(
        Optional(map.id, map.name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}}));
  }
  file.push_back(Optional(132, "split_offsets", List(133, "long")));
  file.push_back(Optional(140, "sort_order_id", "int"));
  return Dump(Record("manifest_entry", {
                                           Required(0, "status", "int"),
                                           Optional(1, "snapshot_id", "long"),
                                           Optional(3, "sequence_number", "long"),
                                           Optional(4, "file_sequence_number", "long"),
                                           Required(2, "data_file", Record("r2", file)),
                                       }));
}

}  // namespace headrace::tables::iceberg
