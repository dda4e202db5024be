#include "tables/iceberg/manifests.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include "core/limits.h"
#include "rows/formats/avro/binary.h"
#include "rows/formats/avro/container.h"
#include "rows/formats/row_reader.h"
#include "tables/iceberg/manifest_schemas.h"
#include "tables/iceberg/schema.h"
#include "tables/partitions.h"

namespace headrace::tables::iceberg {
namespace {

using arrow::Type;

/// Deflate, which every reader has.
constexpr Compression kCodec = Compression::kGzip;
// Places in kMetricMaps:
constexpr size_t kValueCounts = 1;
constexpr size_t kNullCounts = 2;
constexpr size_t kLowerBounds = 4;
constexpr size_t kUpperBounds = 5;

/// One value of a decoded Avro file, whose writer chose the fields. What it left out is null.
class Cell {
 public:
  Cell() = default;
  Cell(const arrow::Array& array, int64_t index)
      : array_(array.IsValid(index) ? &array : nullptr), index_(index) {}

  bool is_null() const { return array_ == nullptr; }

  Cell operator[](std::string_view name) const {
    if (!Is(Type::STRUCT)) return {};
    const auto& record = static_cast<const arrow::StructArray&>(*array_);
    const int field = record.struct_type()->GetFieldIndex(std::string(name));
    return field < 0 ? Cell() : Cell(*record.field(field), index_);
  }

  /// A list's items or a record's fields.
  std::vector<Cell> Parts() const {
    std::vector<Cell> parts;
    if (Is(Type::LIST)) {
      const auto& list = static_cast<const arrow::ListArray&>(*array_);
      for (int64_t i = list.value_offset(index_); i < list.value_offset(index_ + 1); ++i)
        parts.emplace_back(*list.values(), i);
    } else if (Is(Type::STRUCT)) {
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(*array_).fields())
        parts.emplace_back(*field, index_);
    }
    return parts;
  }

  int64_t Number(int64_t otherwise = 0) const {
    if (Is(Type::INT32)) return static_cast<const arrow::Int32Array&>(*array_).Value(index_);
    return Is(Type::INT64) ? static_cast<const arrow::Int64Array&>(*array_).Value(index_)
                           : otherwise;
  }

  std::string_view Bytes() const {
    return Is(Type::STRING) || Is(Type::BINARY)
               ? static_cast<const arrow::BinaryArray&>(*array_).GetView(index_)
               : "";
  }

  Value AsValue() const {
    return !is_null() && CanBeValue(*array_->type()) ? ValueAt(*array_, index_) : Value();
  }

 private:
  bool Is(Type::type id) const { return array_ != nullptr && array_->type_id() == id; }

  const arrow::Array* array_ = nullptr;
  int64_t index_ = 0;
};

Status ForEachRecord(std::string bytes, const std::function<void(const Cell&)>& visit) {
  HR_ASSIGN(const auto stream, OpenAvro(std::make_shared<arrow::io::BufferReader>(
                                   arrow::Buffer::FromString(std::move(bytes)))));
  while (true) {
    HR_ASSIGN(const BatchPtr batch, stream->Next());
    if (!batch) return {};
    HR_ASSIGN(const auto records, FromArrow(batch->ToStructArray()));
    for (int64_t row = 0; row < records->length(); ++row) visit(Cell(*records, row));
  }
}

template <typename Items, typename Append>
Result<std::string> EncodeFile(std::map<std::string_view, std::string> header, const Items& items,
                               const Append& append) {
  header["format-version"] = "2";
  std::string file = AvroHeader(kCodec, std::move(header));
  for (size_t next = 0; next < items.size();) {
    const size_t first = next;
    std::string datums;
    while (next < items.size() && datums.size() < kBatchBytes) append(items[next++], datums);
    HR_TRY(AppendAvroBlock(kCodec, static_cast<int64_t>(next - first), datums, file));
  }
  return file;
}

/// The branch of a union with null. Returns `is_present`.
bool AppendPresence(bool is_present, std::string& out) {
  AppendAvroLong(is_present ? 1 : 0, out);
  return is_present;
}

/// An optional array, which is null if it would be empty.
template <typename Items, typename Append>
void AppendArray(const Items& items, std::string& out, const Append& append) {
  if (!AppendPresence(!items.empty(), out)) return;
  AppendAvroLong(std::ssize(items), out);
  for (const auto& item : items) append(item);
  AppendAvroLong(0, out);
}

void AppendOptional(const Value& value, std::string& out) {
  if (!AppendPresence(!value.is_null(), out)) return;
  if (value.is_boolean()) {
    out += static_cast<char>(value.get<bool>());
  } else if (value.is_string()) {
    AppendAvroBytes(value.get_ref<const std::string&>(), out);
  } else {
    AppendAvroLong(value, out);
  }
}

/// Its bytes, as text. Null for null.
Value EncodeBound(const Value& value, const arrow::DataType& type) {
  if (value.is_null() || value.is_string()) return value;
  if (value.is_boolean()) return std::string(1, static_cast<char>(value.get<bool>()));
  const int64_t number = value;
  return std::string(reinterpret_cast<const char*>(&number), type.byte_width());
}

Value DecodeBound(std::string_view bytes, const arrow::DataType& type) {
  if (type.id() == Type::STRING) return bytes;
  // Four bytes may be from before a promotion.
  if (bytes.size() == sizeof(int32_t)) return AvroInput(bytes).LittleEndian<int32_t>();
  return bytes.size() == sizeof(int64_t) ? Value(AvroInput(bytes).LittleEndian<int64_t>())
                                         : Value();
}

bool HasStats(const arrow::DataType& type) { return CanBeValue(type) && type.id() != Type::BOOL; }

std::string CopyMetrics(const Cell& file) {
  std::string out;
  for (const MetricMap& map : kMetricMaps) {
    AppendArray(file[map.name].Parts(), out, [&](const Cell& pair) {
      AppendAvroLong(pair["key"].Number(), out);
      if (map.has_bounds) {
        AppendAvroBytes(pair["value"].Bytes(), out);
      } else {
        AppendAvroLong(pair["value"].Number(), out);
      }
    });
  }
  AppendArray(file["split_offsets"].Parts(), out,
              [&](const Cell& offset) { AppendAvroLong(offset.Number(), out); });
  AppendOptional(file["sort_order_id"].AsValue(), out);
  return out;
}

std::string CopyRanges(const Cell& ranges) {
  std::string out;
  AppendArray(ranges.Parts(), out, [&](const Cell& range) {
    out += static_cast<char>(range["contains_null"].AsValue() != false);
    AppendOptional(range["contains_nan"].AsValue(), out);
    for (const Cell& bound : {range["lower_bound"], range["upper_bound"]}) {
      if (AppendPresence(!bound.is_null(), out)) AppendAvroBytes(bound.Bytes(), out);
    }
  });
  return out;
}

}  // namespace

ManifestContent::ManifestContent(Manifest listed, std::vector<Entry> all)
    : manifest(std::move(listed)), entries(std::move(all)), min_sequence(manifest.sequence) {
  for (const Entry& entry : entries) {
    ++files[static_cast<size_t>(entry.state)];
    rows[static_cast<size_t>(entry.state)] += entry.file->rows;
    if (!entry.is_live()) continue;
    live_bytes += entry.file->bytes;
    min_sequence = std::min(min_sequence, entry.sequence);
  }
}

Result<std::vector<Manifest>> DecodeManifestList(std::string bytes) {
  std::vector<Manifest> manifests;
  const auto add = [&](const Cell& record) {
    manifests.push_back({.uri = std::string(record["manifest_path"].Bytes()),
                         .bytes = record["manifest_length"].Number(),
                         .spec_id = static_cast<int>(record["partition_spec_id"].Number()),
                         .lists_deletes = record["content"].Number() != 0,
                         .is_encrypted = !record["key_metadata"].Bytes().empty(),
                         .sequence = record["sequence_number"].Number(),
                         .snapshot = record["added_snapshot_id"].Number(),
                         .ranges = CopyRanges(record["partitions"])});
  };
  HR_TRY(ForEachRecord(std::move(bytes), add));
  return manifests;
}

Result<std::string> EncodeManifestList(const SnapshotInfo& snapshot,
                                       const std::vector<ManifestPtr>& manifests) {
  const auto append = [](const ManifestPtr& content, std::string& out) {
    const Manifest& manifest = content->manifest;
    const auto& files = content->files;
    const auto& rows = content->rows;
    AppendAvroBytes(manifest.uri, out);
    for (const int64_t number :
         std::initializer_list<int64_t>{manifest.bytes, manifest.spec_id, manifest.lists_deletes,
                                        manifest.sequence, content->min_sequence, manifest.snapshot,
                                        files[1], files[0], files[2], rows[1], rows[0], rows[2]}) {
      AppendAvroLong(number, out);
    }
    out += manifest.ranges;
  };
  return EncodeFile(
      {{kAvroSchemaKey, ManifestListSchema()},
       {"snapshot-id", std::to_string(snapshot.id)},
       {"parent-snapshot-id", snapshot.parent == -1 ? "null" : std::to_string(snapshot.parent)},
       {"sequence-number", std::to_string(snapshot.sequence)}},
      manifests, append);
}

Result<std::vector<Entry>> DecodeManifest(std::string bytes, const Manifest& manifest) {
  std::vector<Entry> entries;
  bool is_sound = true;
  const auto add = [&](const Cell& record) {
    const Cell file = record["data_file"];
    ListedFile listed{.uri = std::string(file["file_path"].Bytes()),
                      .format = std::string(file["file_format"].Bytes()),
                      .rows = file["record_count"].Number(),
                      .bytes = file["file_size_in_bytes"].Number(),
                      .is_encrypted = !file["key_metadata"].Bytes().empty(),
                      .metrics = CopyMetrics(file)};
    for (const Cell& value : file["partition"].Parts()) listed.partition.push_back(value.AsValue());
    const int64_t state = record["status"].Number(-1);
    is_sound &= state >= 0 && state <= 2 && !listed.uri.empty();
    entries.push_back({.state = static_cast<Entry::State>(state),
                       .snapshot = record["snapshot_id"].Number(manifest.snapshot),
                       .sequence = record["sequence_number"].Number(manifest.sequence),
                       .file_sequence = record["file_sequence_number"].Number(manifest.sequence),
                       .file = std::make_shared<ListedFile>(std::move(listed))});
  };
  HR_TRY(ForEachRecord(std::move(bytes), add));
  if (!is_sound) return Failed("it is not a manifest");
  return entries;
}

Result<std::string> EncodeManifest(const Json& schema, const Spec& spec,
                                   const std::vector<Entry>& entries) {
  const auto append = [](const Entry& entry, std::string& out) {
    const ListedFile& file = *entry.file;
    const bool inherits = entry.state == Entry::State::kAdded;
    AppendAvroLong(static_cast<int64_t>(entry.state), out);
    AppendOptional(entry.snapshot, out);
    AppendOptional(inherits ? Value() : Value(entry.sequence), out);
    AppendOptional(inherits ? Value() : Value(entry.file_sequence), out);
    AppendAvroLong(0, out);  // Its content is data.
    AppendAvroBytes(file.uri, out);
    AppendAvroBytes(file.format, out);
    for (const Value& value : file.partition) AppendOptional(value, out);
    AppendAvroLong(file.rows, out);
    AppendAvroLong(file.bytes, out);
    out += file.metrics;
  };
  return EncodeFile({{kAvroSchemaKey, ManifestSchema(spec)},
                     {"schema", Dump(schema)},
                     {"schema-id", Dump(schema.at("schema-id"))},
                     {"partition-spec", Dump(spec.Print()["fields"])},
                     {"partition-spec-id", std::to_string(spec.id)},
                     {"content", "data"}},
                    entries, append);
}

std::string EncodeRanges(const Spec& spec, const std::vector<Entry>& entries) {
  std::string out;
  size_t index = 0;
  AppendArray(spec.fields, out, [&](const SpecField& field) {
    bool has_null = false;
    Value min;
    Value max;
    for (const Entry& entry : entries) {
      const Value& value = entry.file->partition.at(index);
      has_null |= value.is_null();
      if (value.is_null()) continue;
      if (min.is_null() || value < min) min = value;
      if (max.is_null() || max < value) max = value;
    }
    ++index;
    out += static_cast<char>(has_null);
    AppendOptional(false, out);  // No Value is NaN.
    AppendOptional(EncodeBound(min, *field.type), out);
    AppendOptional(EncodeBound(max, *field.type), out);
  });
  return out;
}

std::string EncodeMetrics(const DataFile& file, const arrow::Schema& schema) {
  std::array<std::map<int, Value>, kMetricMaps.size()> maps;
  for (const auto& [name, stats] : file.stats) {
    const auto field = schema.GetFieldByName(name);
    if (!field || !HasStats(*field->type())) continue;
    const int id = FieldId(*field);
    maps[kValueCounts][id] = file.rows;
    if (stats.nulls >= 0) maps[kNullCounts][id] = stats.nulls;
    if (!stats.min.is_null()) maps[kLowerBounds][id] = EncodeBound(stats.min, *field->type());
    if (!stats.max.is_null()) maps[kUpperBounds][id] = EncodeBound(stats.max, *field->type());
  }
  std::string out;
  for (const auto& map : maps) {
    AppendArray(map, out, [&](const std::pair<const int, Value>& pair) {
      AppendAvroLong(pair.first, out);
      if (pair.second.is_string()) {
        AppendAvroBytes(pair.second.get_ref<const std::string&>(), out);
      } else {
        AppendAvroLong(pair.second, out);
      }
    });
  }
  // No split offsets, and no sort order.
  AppendPresence(false, out);
  AppendPresence(false, out);
  return out;
}

std::map<std::string, ColumnStats> DecodeMetrics(std::string_view metrics,
                                                 const arrow::Schema& schema) {
  std::map<int, const arrow::Field*> columns;
  for (const auto& field : schema.fields()) {
    if (HasStats(*field->type())) columns[FieldId(*field)] = field.get();
  }
  std::map<std::string, ColumnStats> stats;
  AvroInput input(metrics);
  for (size_t map = 0; map < kMetricMaps.size(); ++map) {
    if (input.Long() == 0) continue;
    for (uint64_t left = input.ItemCount(); left > 0; --left) {
      const auto column = columns.find(input.Int());
      const int64_t count_or_size = input.Long();
      const std::string_view bound = input.Fixed(kMetricMaps[map].has_bounds ? count_or_size : 0);
      if (column == columns.end()) continue;
      const arrow::Field& field = *column->second;
      if (map == kNullCounts) stats[field.name()].nulls = count_or_size;
      if (map == kLowerBounds) stats[field.name()].min = DecodeBound(bound, *field.type());
      if (map == kUpperBounds) stats[field.name()].max = DecodeBound(bound, *field.type());
    }
    input.ItemCount();
  }
  return stats;
}

}  // namespace headrace::tables::iceberg
