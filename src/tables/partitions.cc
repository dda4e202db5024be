#include "tables/partitions.h"

#include <arrow/api.h>

#include <charconv>
#include <unordered_map>

#include "core/text.h"
#include "rows/columns/column.h"
#include "rows/columns/columns.h"
#include "rows/columns/numbers.h"
#include "rows/columns/times.h"
#include "tables/keys.h"

namespace headrace::tables {
namespace {

using arrow::Type;

constexpr int64_t kMicrosPerSecond = 1'000'000;

int64_t FloorDivide(int64_t number, int64_t divisor) {
  return (number / divisor) - (number % divisor < 0 ? 1 : 0);
}

int64_t RateOf(const arrow::DataType& type) {
  return TicksPerSecond(static_cast<const arrow::TimestampType&>(type).unit());
}

}  // namespace

bool CanBeValue(const arrow::DataType& type) {
  const Type::type id = type.id();
  return arrow::is_signed_integer(id) || id == Type::BOOL || id == Type::STRING ||
         id == Type::DATE32 || id == Type::TIMESTAMP;
}

Value ValueAt(const arrow::Array& array, int64_t index) {
  if (array.IsNull(index)) return nullptr;
  if (array.type_id() == Type::STRING)
    return static_cast<const arrow::StringArray&>(array).GetView(index);
  if (array.type_id() == Type::BOOL)
    return static_cast<const arrow::BooleanArray&>(array).Value(index);
  const int64_t number = WholeNumberAt(*array.data(), index);
  if (array.type_id() != Type::TIMESTAMP) return number;
  const int64_t rate = RateOf(*array.type());
  return rate > kMicrosPerSecond ? FloorDivide(number, rate / kMicrosPerSecond)
                                 : number * (kMicrosPerSecond / rate);
}

Result<ArrayPtr> ArrayOf(const Value& value, const TypePtr& type) {
  Column column(arrow::Field("", type));
  if (!value.is_null()) {
    const std::string text = ValueText(value, *type);
    if (type->id() == Type::STRING) {
      column.AppendBytes(text);
    } else if (!column.AppendParsed(text, /*may_round=*/true)) {
      return Failed("the partition value `{}` is not {}", text, TypeName(*type));
    }
  }
  return arrow::MakeArray(column.Finish(1));
}

std::string ValueText(const Value& value, const arrow::DataType& type) {
  if (value.is_string()) return value;
  std::string text;
  if (type.id() == Type::DATE32) {
    AppendDate(value, text);
  } else if (type.id() == Type::TIMESTAMP) {
    AppendTimestamp(value, kMicrosPerSecond, text);
    text[text.find('T')] = ' ';
    if (const size_t point = text.find('.'); point != std::string::npos)
      text.resize(point + 7, '0');
  } else {
    text = value.dump();
  }
  return text;
}

std::optional<Value> ParseValue(std::string_view text, const arrow::DataType& type) {
  const auto value_of = [](const std::optional<int64_t>& number) {
    return number ? std::optional<Value>(std::in_place, *number) : std::nullopt;
  };
  if (type.id() == Type::STRING) return std::optional<Value>(std::in_place, text);
  if (arrow::is_integer(type.id())) return value_of(ExactInt64(text));
  if (type.id() == Type::BOOL && (Lowercase(text) == "true" || Lowercase(text) == "false"))
    return std::optional<Value>(std::in_place, text.size() == 4);
  const std::optional<Moment> moment = ParseMoment(text, DateOrder::kUnknown);
  if (moment && type.id() == Type::TIMESTAMP) return value_of(moment->Ticks(kMicrosPerSecond));
  if (moment && type.id() == Type::DATE32 && !moment->has_time) return value_of(moment->days);
  return std::nullopt;
}

std::string EscapeForPath(std::string_view text) {
  constexpr std::string_view kEscaped = "\"#%'*/:=?\\\x7F{[]^";
  std::string escaped;
  for (const char c : text) {
    if ((c >= 0 && c < ' ') || kEscaped.find(c) != std::string_view::npos) {
      escaped += fmt::format("%{:02X}", c);
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string UnescapePath(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    uint8_t byte = 0;
    const bool is_escape =
        text[i] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

std::string PartitionFolder(const TableLayout& layout, const std::vector<Value>& values) {
  std::string folder;
  for (size_t i = 0; i < values.size(); ++i) {
    const PartitionField& field = layout.partitions[i];
    const TypePtr type = field.transform.empty()
                             ? layout.schema->GetFieldByName(field.column)->type()
                             : arrow::int64();
    const std::string name =
        field.transform.empty() ? field.column : field.column + "_" + field.transform;
    folder += fmt::format(
        "{}={}/", EscapeForPath(name),
        values[i].is_null() ? kNullPartition : EscapeForPath(ValueText(values[i], *type)));
  }
  return folder;
}

PartitionChoice PartitionChoice::Parse(const std::string& text) {
  const std::string lower = Lowercase(text);
  if (!text.ends_with(')') || (!lower.starts_with("date(") && !lower.starts_with("day(")))
    return {text};
  const size_t start = text.find('(') + 1;
  const std::string inner(Trim(std::string_view(text).substr(start, text.size() - start - 1)));
  return {inner + "_date", inner};
}

Result<ArrayPtr> DateOf(const arrow::Array& times, const std::string& name,
                        std::vector<Failure>& failures) {
  const Type::type id = times.type_id();
  if (id != Type::STRING && id != Type::TIMESTAMP && id != Type::DATE32 && id != Type::NA) {
    return BadUsage("`{}` is {}, which has no date", name, TypeName(*times.type()))
        .Hint("the step derive_date makes one from a number");
  }
  arrow::Date32Builder dates;
  HR_TRY(FromArrow(dates.Reserve(times.length())));
  for (uint32_t row = 0; row < times.length(); ++row) {
    std::optional<int64_t> day;
    if (times.IsValid(row) && id == Type::STRING) {
      const std::string_view text = static_cast<const arrow::StringArray&>(times).GetView(row);
      const std::optional<Moment> moment = ParseMoment(text, DateOrder::kUnknown);
      if (moment)
        day = moment->days +
              FloorDivide((moment->nanos_of_day / kNanosPerSecond) - moment->offset.value_or(0),
                          kSecondsPerDay);
      if (!moment)
        failures.push_back(
            {row, Failed("`{}` is `{:.80}`, which has no date to partition by", name, text)});
    } else if (times.IsValid(row)) {
      day = FloorDivide(WholeNumberAt(*times.data(), row),
                        id == Type::DATE32 ? 1 : kSecondsPerDay * RateOf(*times.type()));
    }
    if (day) {
      dates.UnsafeAppend(static_cast<int32_t>(*day));
    } else {
      dates.UnsafeAppendNull();
    }
  }
  return FromArrow(dates.Finish());
}

std::vector<PartitionRows> GroupRows(const arrow::ArrayVector& columns, int64_t count) {
  const EncodedValues encoded = EncodeKeys(columns, count);
  std::vector<PartitionRows> groups;
  std::unordered_map<std::string_view, size_t> places;
  size_t place = 0;
  for (uint32_t row = 0; row < count; ++row) {
    if (row == 0 || encoded[row] != encoded[row - 1])
      place = places.try_emplace(encoded[row], groups.size()).first->second;
    if (place == groups.size()) {
      groups.emplace_back();
      for (const ArrayPtr& column : columns) groups.back().values.push_back(ValueAt(*column, row));
    }
    groups[place].rows.push_back(row);
  }
  return groups;
}

Result<arrow::ArrayVector> PartitionColumns(const TableLog& log, const TableLayout& layout,
                                            const arrow::RecordBatch& rows) {
  arrow::ArrayVector columns;
  for (const PartitionField& field : layout.partitions) {
    const ArrayPtr column = rows.GetColumnByName(field.column);
    if (!column)
      return Failed("it is partitioned by `{}`, which is not one of its columns", field.column);
    HR_ASSIGN(columns.emplace_back(),
              field.transform.empty() ? Result<ArrayPtr>(column) : log.Transform(field, column));
    if (!CanBeValue(*columns.back()->type())) {
      return BadUsage("`{}` is {}, which cannot be a partition", field.column,
                      TypeName(*column->type()))
          .Hint("text, whole numbers, booleans, dates and timestamps can");
    }
  }
  return columns;
}

}  // namespace headrace::tables
