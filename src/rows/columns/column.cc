#include "rows/columns/column.h"

#include <arrow/api.h>
#include <arrow/extension/json.h>
#include <emmintrin.h>
#include <simdutf.h>

#include <cfloat>
#include <charconv>

#include "core/text.h"
#include "rows/columns/numbers.h"

namespace headrace {
namespace {

using arrow::Type;

class OwnedBuffer final : public arrow::Buffer {
 public:
  OwnedBuffer(std::unique_ptr<char[]> data, size_t size)
      : Buffer(std::string_view(data.get(), size)), owned_(std::move(data)) {}

 private:
  std::unique_ptr<char[]> owned_;
};

bool HasMark(const arrow::Field& field, std::string_view key) {
  return field.HasMetadata() && field.metadata()->Contains(key);
}

bool IsEmptyStruct(const arrow::DataType& type) {
  return type.id() == Type::STRUCT && type.num_fields() == 0;
}

std::optional<bool> ParseBoolean(std::string_view text, bool is_lenient) {
  const std::string word = Lowercase(text);
  if (word == "true" ||
      (is_lenient && (word == "1" || word == "t" || word == "y" || word == "yes")))
    return true;
  if (word == "false" ||
      (is_lenient && (word == "0" || word == "f" || word == "n" || word == "no")))
    return false;
  return {};
}

template <typename Float>
std::optional<Float> ParseFloat(std::string_view text, bool may_round) {
  const std::optional<double> exact = ExactDouble(text);
  if (std::is_same_v<Float, double> && exact) return exact;
  Float nearest = 0;
  const auto [rest, failure] = std::from_chars(text.begin(), text.end(), nearest);
  if (failure != std::errc() || rest != text.end()) return {};
  if (may_round && text.find_first_not_of("-0123456789") != std::string_view::npos) return nearest;
  return exact && ExactDouble(fmt::to_string(nearest)) == exact ? std::optional(nearest)
                                                                : std::nullopt;
}

template <typename Ticks>
std::optional<Ticks> ParseInfinity(std::string_view text) {
  if (text != "infinity" && text != "-infinity") return {};
  return text.starts_with('-') ? -std::numeric_limits<Ticks>::max()
                               : std::numeric_limits<Ticks>::max();
}

std::optional<int32_t> DayOf(const std::optional<Moment>& moment) {
  if (!moment || moment->nanos_of_day != 0 || moment->offset.value_or(0) != 0) return {};
  return static_cast<int32_t>(moment->days);
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes(simdutf::maximal_binary_length_from_base64(text.data(), text.size()), '\0');
  const simdutf::result decoded = simdutf::base64_to_binary(
      text.data(), text.size(), bytes.data(), simdutf::base64_default, simdutf::strict);
  if (decoded.error != simdutf::SUCCESS ||
      simdutf::base64_length_from_binary(decoded.count) != text.size())
    return {};
  bytes.resize(decoded.count);
  return bytes;
}

}  // namespace

void Bytes::Grow(size_t needed) {
  capacity_ = std::max({needed + 64, capacity_ * 2, expected_ + (expected_ / 8) + 64});
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  std::copy_n(data_.get(), size_, larger.get());
  data_ = std::move(larger);
}

std::shared_ptr<arrow::Buffer> Bytes::Take() {
  if (!data_) Grow(0);
  capacity_ = 0;
  expected_ = std::exchange(size_, 0);
  return std::make_shared<OwnedBuffer>(std::move(data_), expected_);
}

std::shared_ptr<arrow::Buffer> Bytes::TakeBits() {
  constexpr size_t kStep = sizeof(__m128i);
  const size_t count = size_;
  std::fill_n(Extend(kStep), kStep, 0);
  Bytes bits;
  bits.expected_ = count / 8;
  for (size_t i = 0; i < count; i += kStep) {
    bits.AppendValue(
        static_cast<uint16_t>(_mm_movemask_epi8(_mm_slli_epi16(At<__m128i>(i / kStep), 7))));
  }
  size_ = 0;
  return bits.Take();
}

std::shared_ptr<arrow::Field> MarkedField(std::string name, TypePtr type, std::string_view key) {
  return arrow::field(std::move(name), std::move(type),
                      key.empty() ? nullptr : arrow::key_value_metadata({std::string(key)}, {""}));
}

Column::Column(const arrow::Field& field)
    : name_(field.name()),
      type_(field.type()),
      finished_type_(type_),
      id_(type_->id()),
      is_required_(!field.nullable()),
      is_mixed_(HasMark(field, kMixedKey)),
      must_fit_double_(HasMark(field, kFitsDoubleKey)),
      has_offsets_(id_ == Type::STRING || id_ == Type::BINARY || id_ == Type::EXTENSION ||
                   id_ == Type::LIST || id_ == Type::MAP) {
  if (has_offsets_) {
    offsets_.AppendValue(0);
  } else if (id_ != Type::STRUCT && id_ != Type::NA) {
    width_ = std::max(type_->byte_width(), 1);
  }
  arrow::FieldVector finished;
  for (const auto& child : (id_ == Type::MAP ? type_->field(0)->type() : type_)->fields()) {
    indices_.emplace(child->name(), children_.size());
    finished.push_back(arrow::field(child->name(), children_.emplace_back(*child).finished_type_));
  }
  successors_.resize(children_.size() + 1, -1);
  if (id_ == Type::STRUCT)
    finished_type_ = finished.empty() ? arrow::extension::json() : arrow::struct_(finished);
  if (id_ == Type::LIST) finished_type_ = arrow::list(finished[0]->type());
  if (id_ == Type::MAP) finished_type_ = arrow::map(finished[0]->type(), finished[1]->type());
}

int Column::Find(std::string_view name, bool in_any_case) const {
  if (const auto found = indices_.find(name); found != indices_.end()) return found->second;
  if (!in_any_case) return -1;
  const auto found = std::ranges::find(children_, Lowercase(name),
                                       [](const Column& child) { return Lowercase(child.name_); });
  return found == children_.end() ? -1 : static_cast<int>(found - children_.begin());
}

void Column::Resize(int64_t rows) {
  if (rows > length_) {
    const auto count = static_cast<size_t>(rows - length_);
    std::fill_n(validity_.Extend(count), count, 0);
    if (width_ > 0) std::fill_n(values_.Extend(count * width_), count * width_, 0);
    if (has_offsets_) {
      const auto end = static_cast<int32_t>(items());
      std::fill_n(reinterpret_cast<int32_t*>(offsets_.Extend(count * sizeof end)), count, end);
    }
    length_ = rows;
    return;
  }
  length_ = rows;
  validity_.Truncate(rows);
  if (has_offsets_) offsets_.Truncate((rows + 1) * sizeof(int32_t));
  const int64_t kept = has_offsets_ ? items() : rows;
  if (children_.empty()) values_.Truncate(has_offsets_ ? kept : kept * width_);
  // A list that was cut short has items that no row counts.
  for (Column& child : children_) child.Resize(std::min(kept, child.length_));
}

template <typename Integer>
bool Column::AppendInteger(std::string_view text) {
  const std::optional<arrow::Decimal128> number = ExactDecimal(text, kMaxDecimalDigits, 0);
  if (!number || *number < std::numeric_limits<Integer>::min() ||
      *number > std::numeric_limits<Integer>::max())
    return false;
  return AppendFixed(std::optional(static_cast<Integer>(number->low_bits())));
}

bool Column::AppendParsed(std::string_view text, bool may_round, DateOrder order) {
  switch (id_) {
    case Type::INT64:
      if (must_fit_double_ && text.size() > DBL_DIG && !ExactDouble(text)) return false;
      // An inferred column is widened by 1.0, and a declared one takes it.
      return AppendFixed(ShortCount(text)) || AppendFixed(ExactInt64(text)) ||
             (may_round && AppendInteger<int64_t>(text));
    case Type::INT32:
      return AppendInteger<int32_t>(text);
    case Type::INT16:
      return AppendInteger<int16_t>(text);
    case Type::INT8:
      return AppendInteger<int8_t>(text);
    case Type::UINT64:
      return AppendInteger<uint64_t>(text);
    case Type::UINT32:
      return AppendInteger<uint32_t>(text);
    case Type::UINT16:
      return AppendInteger<uint16_t>(text);
    case Type::UINT8:
      return AppendInteger<uint8_t>(text);
    case Type::DOUBLE:
      return AppendFixed(ParseFloat<double>(text, may_round));
    case Type::FLOAT:
      return AppendFixed(ParseFloat<float>(text, may_round));
    case Type::BOOL:
      return AppendFixed(ParseBoolean(text, may_round));
    case Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type_);
      return AppendFixed(ExactDecimal(text, decimal.precision(), decimal.scale()));
    }
    case Type::DATE32: {
      if (may_round && AppendFixed(ParseInfinity<int32_t>(text))) return true;
      const std::optional<Moment> moment = ParseMoment(text, order);
      return moment && (may_round || !moment->has_time) && AppendFixed(DayOf(moment));
    }
    case Type::TIMESTAMP: {
      if (may_round && AppendFixed(ParseInfinity<int64_t>(text))) return true;
      const auto& timestamp = static_cast<const arrow::TimestampType&>(*type_);
      const std::optional<Moment> moment = ParseMoment(text, order);
      if (!moment) return false;
      const bool keeps_its_clock =
          moment->offset == (timestamp.timezone().empty() ? std::nullopt : std::optional(0));
      return (may_round || keeps_its_clock) &&
             AppendFixed(moment->Ticks(TicksPerSecond(timestamp.unit())));
    }
    case Type::TIME64: {
      const std::optional<int64_t> nanos = ParseTimeOfDay(text);
      const int64_t rate = TicksPerSecond(static_cast<const arrow::TimeType&>(*type_).unit());
      return nanos && AppendFixed(Moment{.nanos_of_day = *nanos}.Ticks(rate));
    }
    case Type::BINARY: {
      const std::optional<std::string> bytes = FromBase64(text);
      if (bytes) AppendBytes(*bytes);
      return bytes.has_value();
    }
    default:
      return false;
  }
}

std::shared_ptr<arrow::ArrayData> Column::Finish(int64_t rows) {
  MoveTo(rows);
  if (IsEmptyStruct(*type_)) {
    offsets_.AppendValue(0);
    for (int64_t row = 0; row < rows; ++row) {
      if (HasValueAt(row)) values_.Append("{}");
      offsets_.AppendValue(static_cast<int32_t>(values_.size()));
    }
  }
  const auto data = std::make_shared<arrow::ArrayData>(finished_type_, rows);
  const int64_t child_rows = has_offsets_ ? items() : rows;
  for (Column& child : children_) data->child_data.push_back(child.Finish(child_rows));
  if (id_ == Type::MAP) {
    data->child_data = {arrow::ArrayData::Make(finished_type_->field(0)->type(), child_rows,
                                               {nullptr}, data->child_data, 0)};
  }
  data->buffers.push_back(validity_.TakeBits());
  if (id_ == Type::NA) data->null_count = rows;
  if (id_ == Type::NA || data->GetNullCount() == 0) data->buffers[0] = nullptr;
  if (has_offsets_ || IsEmptyStruct(*type_)) data->buffers.push_back(offsets_.Take());
  if (children_.empty() && id_ != Type::NA)
    data->buffers.push_back(id_ == Type::BOOL ? values_.TakeBits() : values_.Take());
  length_ = 0;
  if (has_offsets_) offsets_.AppendValue(0);
  return data;
}

BatchPtr FinishBatch(Column& root, int64_t rows, SchemaPtr& schema) {
  arrow::ArrayDataVector columns = std::move(root.Finish(rows)->child_data);
  if (!schema) {
    arrow::FieldVector fields;
    for (size_t i = 0; i < columns.size(); ++i)
      fields.push_back(arrow::field(root.children()[i].name(), columns[i]->type));
    schema = arrow::schema(std::move(fields));
  }
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

}  // namespace headrace
