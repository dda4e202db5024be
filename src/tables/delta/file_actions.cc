#include "tables/delta/file_actions.h"

#include <arrow/api.h>

#include <algorithm>

#include "core/text.h"
#include "rows/columns/times.h"
#include "tables/partitions.h"

namespace headrace::tables::delta {
namespace {

using arrow::Type;

constexpr int64_t kMicrosPerMilli = 1000;
/// The years 1 to 9999, which all readers can parse, in days since 1970.
constexpr int64_t kFirstDay = -719162;
constexpr int64_t kLastDay = 2932896;
/// From this length, a writer may have cut a string's bound short.
constexpr size_t kPrefixLength = 32;
constexpr std::string_view kLastCharacter = "\U0010FFFF";

enum class Bound : uint8_t { kLower, kUpper };

std::string EncodeUri(std::string_view path) {
  std::string encoded;
  for (const char c : path) {
    const bool is_plain = IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                          std::string_view("/=-_.~").find(c) != std::string_view::npos;
    if (is_plain) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return encoded;
}

bool HasZone(const arrow::DataType& type) {
  return type.id() == Type::TIMESTAMP &&
         !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

std::string IsoTimestamp(int64_t micros, const arrow::DataType& type) {
  std::string text;
  AppendTimestamp(micros, TicksPerSecond(arrow::TimeUnit::MICRO), text);
  return HasZone(type) ? text + 'Z' : text;
}

Json WritePartitionValue(const Value& value, const arrow::DataType& type) {
  if (value.is_null() || value.is_string()) return value;
  // Without a zone, Spark would read it in that of its session.
  return HasZone(type) ? IsoTimestamp(value, type) : ValueText(value, type);
}

Result<Value> ReadPartitionValue(const Json& text, const arrow::Field& column) {
  if (text.is_null() || text.get_ref<const std::string&>().empty()) return Value();
  if (!CanBeValue(*column.type())) return text;
  std::optional<Value> value = ParseValue(text.get_ref<const std::string&>(), *column.type());
  if (!value)
    return Failed("its log has {} as a value of the partition column `{}`", Dump(text),
                  column.name());
  return std::move(*value);
}

/// With no exponent, which delta-rs cannot read.
std::string DecimalText(const arrow::Decimal128& unscaled, int scale) {
  std::string digits = fmt::format(
      "{:0>{}}", arrow::Decimal128(arrow::Decimal128::Abs(unscaled)).ToIntegerString(), scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return unscaled.IsNegative() ? '-' + digits : digits;
}

/// As JSON, with a loose bound for one that is not known. Empty if the type has no such bound.
std::string WriteBound(const Value& value, const arrow::DataType& type, Bound bound) {
  if (type.id() == Type::STRING) {
    // Dump replaces bytes that are not UTF-8.
    if (value.is_string() && Json::parse(Dump(value)) == value) return Dump(value);
    return Dump(bound == Bound::kLower ? "" : fmt::format("{0}{0}", kLastCharacter));
  }
  if (type.id() == Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    const arrow::Decimal128 loosest =
        arrow::Decimal128::GetMaxValue(decimal.precision()) * (bound == Bound::kLower ? -1 : 1);
    return DecimalText(value.is_null() ? loosest : arrow::Decimal128(value.get<int64_t>()),
                       decimal.scale());
  }
  if (value.is_null()) return {};
  if (type.id() == Type::DATE32)
    return value < kFirstDay || value > kLastDay ? "" : Dump(ValueText(value, type));
  if (type.id() != Type::TIMESTAMP) return Dump(value);
  // Delta's bounds are in milliseconds, and not every reader allows for an upper one rounded down.
  const std::chrono::microseconds exact(value.get<int64_t>());
  constexpr std::chrono::days kEnd(kLastDay + 1);
  if (exact < std::chrono::days(kFirstDay) || exact >= kEnd) return {};
  const std::chrono::microseconds rounded = bound == Bound::kLower
                                                ? floor<std::chrono::milliseconds>(exact)
                                                : ceil<std::chrono::milliseconds>(exact);
  return Dump(IsoTimestamp((rounded < kEnd ? rounded : exact).count(), type));
}

Value ReadBound(const Json& written, const arrow::DataType& type, Bound bound) {
  if (arrow::is_integer(type.id()))
    return written.is_number_integer() ? Value(written.get<int64_t>()) : Value();
  if (!written.is_string()) return {};
  const auto& text = written.get_ref<const std::string&>();
  if (text.starts_with(kLastCharacter)) return {};
  if (type.id() == Type::STRING)
    return bound == Bound::kUpper && text.size() >= kPrefixLength
               ? text + std::string(kLastCharacter)
               : text;
  if (type.id() != Type::DATE32 && type.id() != Type::TIMESTAMP) return {};
  Value value = ParseValue(text, type).value_or(Value());
  if (value.is_null() || type.id() == Type::DATE32 || bound == Bound::kLower) return value;
  // Other writers drop the microseconds.
  return value.get<int64_t>() + kMicrosPerMilli - 1;
}

/// If a file has bounds for some columns, delta-rs finds none of its rows by a filter on a scalar
/// column that has none. So they are written for all or for none.
std::string WriteStats(const DataFile& file, const TableLayout& layout) {
  Json nulls = Json::object();
  // As text, since Json would round a decimal.
  std::vector<std::string> lower;
  std::vector<std::string> upper;
  bool is_bounded = true;
  for (const auto& [name, column] : file.stats) {
    const auto field = layout.schema->GetFieldByName(name);
    if (!field || std::ranges::count(layout.partitions, name, &PartitionField::column) > 0)
      continue;
    if (column.nulls >= 0) nulls[name] = column.nulls;
    if (column.nulls == file.rows) continue;
    const std::string min = WriteBound(column.min, *field->type(), Bound::kLower);
    const std::string max = WriteBound(column.max, *field->type(), Bound::kUpper);
    is_bounded = is_bounded && column.nulls >= 0 && !min.empty() && !max.empty();
    lower.push_back(Dump(name) + ':' + min);
    upper.push_back(Dump(name) + ':' + max);
  }
  const std::string bounds = is_bounded ? fmt::format(R"("minValues":{{{}}},"maxValues":{{{}}},)",
                                                      Join(lower, ","), Join(upper, ","))
                                        : "";
  return fmt::format(R"({{"numRecords":{},{}"nullCount":{}}})", file.rows, bounds, Dump(nulls));
}

/// Statistics are optional, so any that cannot be read count as none.
Json StatsOf(const Json& add) {
  if (!add.contains("stats") || !add["stats"].is_string()) return {};
  return Json::parse(add["stats"].get_ref<const std::string&>(), nullptr,
                     /*allow_exceptions=*/false);
}

int64_t RecordCount(const Json& stats) {
  return stats.contains("numRecords") && stats["numRecords"].is_number_integer()
             ? stats["numRecords"].get<int64_t>()
             : -1;
}

void ReadStats(const Json& stats, const arrow::Schema& schema, DataFile& file) {
  file.rows = RecordCount(stats);
  for (const auto& field : schema.fields()) {
    const auto lookup = [&](const char* kind) {
      return stats.contains(kind) && stats[kind].contains(field->name())
                 ? stats[kind][field->name()]
                 : Json();
    };
    const Json nulls = lookup("nullCount");
    ColumnStats column{.min = ReadBound(lookup("minValues"), *field->type(), Bound::kLower),
                       .max = ReadBound(lookup("maxValues"), *field->type(), Bound::kUpper),
                       .nulls = nulls.is_number_integer() ? nulls.get<int64_t>() : -1};
    if (column.nulls >= 0 || !column.min.is_null()) file.stats[field->name()] = std::move(column);
  }
}

}  // namespace

std::string PathOf(const Json& action, const std::string& root) {
  std::string path = UnescapePath(action.at("path").get_ref<const std::string&>());
  if (path.starts_with("file:/")) path.erase(0, path.find_first_not_of('/', path.find('/')) - 1);
  if (path.starts_with("s3a://")) path.erase(2, 1);
  // One file must have one name, or it could be expired under one while it is live under another.
  if (path.starts_with(root + '/')) path.erase(0, root.size() + 1);
  return path;
}

int64_t RowsOf(const Json& add) { return RecordCount(StatsOf(add)); }

Result<DataFile> ReadAdd(Json add, const TableLayout& layout, const std::string& root) {
  DataFile file{.path = PathOf(add, root), .bytes = add.at("size")};
  for (const PartitionField& field : layout.partitions) {
    HR_ASSIGN(Value value, ReadPartitionValue(add.at("partitionValues").value(field.column, Json()),
                                              *layout.schema->GetFieldByName(field.column)));
    file.partition.push_back(std::move(value));
  }
  ReadStats(StatsOf(add), *layout.schema, file);
  file.extra = std::move(add);
  return file;
}

Json WriteAdd(const DataFile& file, const TableLayout& layout, bool changes_data, Instant now) {
  Json add = file.extra;
  if (!add.contains("path")) {
    add = {{"path", EncodeUri(file.path)},
           {"size", file.bytes},
           {"modificationTime", now.time_since_epoch().count()},
           {"partitionValues", Json::object()}};
    for (size_t i = 0; i < layout.partitions.size(); ++i) {
      const std::string& column = layout.partitions[i].column;
      add["partitionValues"][column] =
          WritePartitionValue(file.partition.at(i), *layout.schema->GetFieldByName(column)->type());
    }
    if (file.rows >= 0) add["stats"] = WriteStats(file, layout);
  }
  add["dataChange"] = changes_data;
  return add;
}

Json WriteRemove(const DataFile& file, bool changes_data, Instant now) {
  return {{"path", file.extra.at("path")},
          {"deletionTimestamp", now.time_since_epoch().count()},
          {"dataChange", changes_data},
          {"extendedFileMetadata", true},
          {"partitionValues", file.extra.value("partitionValues", Json::object())},
          {"size", file.bytes}};
}

}  // namespace headrace::tables::delta
