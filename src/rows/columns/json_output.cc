// Values as JSON text, and the step that makes messages of rows.

#include <arrow/api.h>

#include <charconv>
#include <cmath>
#include <map>
#include <mutex>
#include <thread>

#include "core/limits.h"
#include "core/text.h"
#include "formats/json_minify.h"
#include "formats/json_scanner.h"
#include "formats/utf8.h"
#include "rows/columns/to_rows.h"
#include "rows/columns/type_hints.h"

namespace headrace {
namespace {

using arrow::ArrayData;
using arrow::Type;

void AppendString(std::string_view text, std::string& out) {
  const auto needs_escape = [](unsigned char c) { return c < 0x20 || c == '"' || c == '\\'; };
  out += '"';
  for (const char* p = text.begin();; ++p) {
    const char* stop = std::find_if(p, text.end(), needs_escape);
    out.append(p, stop - p);
    p = stop;
    if (p == text.end()) break;
    constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
    const size_t known = kSpecial.find(*p);
    out += '\\';
    if (known != std::string_view::npos) {
      out += "\"\\bfnrt"[known];
    } else {
      out += fmt::format("u{:04x}", *p);
    }
  }
  out += '"';
}

template <typename Number>
void AppendNumber(const ArrayData& data, int64_t index, std::string& out) {
  const Number number = data.GetValues<Number>(1)[index];
  if constexpr (std::is_floating_point_v<Number>) {
    if (!std::isfinite(number)) {
      out += std::isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
      return;
    }
    const size_t start = out.size();
    fmt::format_to(std::back_inserter(out), "{}", number);
    // So that it reads back as a fraction.
    if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
  } else {
    const fmt::format_int digits(+number);
    out.append(digits.data(), digits.size());
  }
}

/// Arrow would write small ones with an exponent.
void AppendDecimal(const arrow::Decimal128& value, int scale, std::string& out) {
  std::string digits = value.ToIntegerString();
  if (digits.starts_with('-')) {
    out += '-';
    digits.erase(0, 1);
  }
  if (scale > 0) {
    digits.insert(0, std::max<int64_t>(scale + 1 - std::ssize(digits), 0), '0');
    digits.insert(digits.size() - scale, 1, '.');
  } else if (digits != "0") {
    digits.append(-scale, '0');
  }
  out += digits;
}

std::string_view BytesAt(const ArrayData& data, int64_t index) {
  const int32_t* offsets = data.GetValues<int32_t>(1) + index;
  return {data.GetValues<char>(2, offsets[0]), static_cast<size_t>(offsets[1] - offsets[0])};
}

/// Other programs' JSON columns can hold anything.
void AppendJsonColumn(std::string_view text, std::string& out) {
  thread_local JsonScanner scanner;
  if (scanner.ScanCopy(text) == JsonScanner::Outcome::kValid) {
    AppendMinified(text, out);
  } else {
    AppendString(text, out);
  }
}

void AppendMoment(const ArrayData& data, int64_t index, std::string& out) {
  out += '"';
  if (data.type->id() == Type::DATE32) {
    AppendDate(data.GetValues<int32_t>(1)[index], out);
  } else if (data.type->id() == Type::TIME64) {
    AppendTimeOfDay(data.GetValues<int64_t>(1)[index],
                    TicksPerSecond(static_cast<const arrow::TimeType&>(*data.type).unit()), out);
  } else {
    const auto& type = static_cast<const arrow::TimestampType&>(*data.type);
    AppendTimestamp(data.GetValues<int64_t>(1)[index], TicksPerSecond(type.unit()), out);
    if (!type.timezone().empty() && IsDigit(out.back())) out += 'Z';
  }
  out += '"';
}

void AppendValue(const ArrayData& data, int64_t index, std::string& out);

void AppendObject(const arrow::FieldVector& fields, const arrow::ArrayDataVector& columns,
                  int64_t index, std::string& out) {
  out += '{';
  for (size_t i = 0; i < fields.size(); ++i) {
    if (i > 0) out += ',';
    AppendString(fields[i]->name(), out);
    AppendValue(*columns[i], index, out += ':');
  }
  out += '}';
}

void AppendCollection(const ArrayData& data, int64_t index, std::string& out) {
  const bool is_map = data.type->id() == Type::MAP;
  const ArrayData& items = *data.child_data[0];
  const int32_t* offsets = data.GetValues<int32_t>(1) + index;
  out += is_map ? '{' : '[';
  for (int64_t i = offsets[0]; i < offsets[1]; ++i) {
    if (i > offsets[0]) out += ',';
    if (!is_map) {
      AppendValue(items, i, out);
      continue;
    }
    const size_t key = out.size();
    AppendValue(*items.child_data[0], items.offset + i, out);
    if (out[key] != '"') {
      const std::string text = out.substr(key);
      out.resize(key);
      AppendString(text, out);
    }
    AppendValue(*items.child_data[1], items.offset + i, out += ':');
  }
  out += is_map ? '}' : ']';
}

void AppendValue(const ArrayData& data, int64_t index, std::string& out) {
  const bool is_null =
      data.type->id() == Type::NA ||
      (data.buffers[0] && !arrow::bit_util::GetBit(data.buffers[0]->data(), data.offset + index));
  switch (is_null ? Type::NA : data.type->id()) {
    case Type::STRING:
      AppendString(BytesAt(data, index), out);
      break;
    case Type::EXTENSION:
      AppendJsonColumn(BytesAt(data, index), out);
      break;
    case Type::BINARY:
      AppendString(Base64(BytesAt(data, index)), out);
      break;
    case Type::BOOL:
      out +=
          arrow::bit_util::GetBit(data.buffers[1]->data(), data.offset + index) ? "true" : "false";
      break;
    case Type::INT8:
      AppendNumber<int8_t>(data, index, out);
      break;
    case Type::INT16:
      AppendNumber<int16_t>(data, index, out);
      break;
    case Type::INT32:
      AppendNumber<int32_t>(data, index, out);
      break;
    case Type::INT64:
      AppendNumber<int64_t>(data, index, out);
      break;
    case Type::UINT8:
      AppendNumber<uint8_t>(data, index, out);
      break;
    case Type::UINT16:
      AppendNumber<uint16_t>(data, index, out);
      break;
    case Type::UINT32:
      AppendNumber<uint32_t>(data, index, out);
      break;
    case Type::UINT64:
      AppendNumber<uint64_t>(data, index, out);
      break;
    case Type::FLOAT:
      AppendNumber<float>(data, index, out);
      break;
    case Type::DOUBLE:
      AppendNumber<double>(data, index, out);
      break;
    case Type::DECIMAL128:
      AppendDecimal(arrow::Decimal128(data.buffers[1]->data() +
                                      ((data.offset + index) * sizeof(arrow::Decimal128))),
                    static_cast<const arrow::DecimalType&>(*data.type).scale(), out);
      break;
    case Type::DATE32:
    case Type::TIME64:
    case Type::TIMESTAMP:
      AppendMoment(data, index, out);
      break;
    case Type::STRUCT:
      AppendObject(data.type->fields(), data.child_data, data.offset + index, out);
      break;
    case Type::LIST:
    case Type::MAP:
      AppendCollection(data, index, out);
      break;
    default:
      // Sources and steps give no type but these and the null type: see PlainSchema.
      out += "null";
  }
}

class ToMessagesStep final : public Step, public TypeHints {
 public:
  const std::string& name() const override { return name_; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return Shape::kRows; }
  Shape output_shape() const override { return Shape::kMessages; }
  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<Worker>(*this);
  }

  TypePtr RowType() const override {
    const std::scoped_lock lock(mutex_);
    // After a set-wide step, the lane may be one that has not been here.
    const auto own = in_hand_.find(std::this_thread::get_id());
    const SchemaPtr& schema = own == in_hand_.end() ? last_schema_ : own->second;
    return schema ? arrow::struct_(schema->fields()) : nullptr;
  }

 private:
  class Worker final : public StepWorker {
   public:
    explicit Worker(ToMessagesStep& step) : step_(step) {}

    Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) override {
      if (!input.rows) {
        step_.Remember(nullptr);
        PassAll(input, output);
        return {};
      }
      const arrow::RecordBatch& batch = *input.rows->batch();
      step_.Remember(batch.schema());
      Messages& messages = output.records.messages;
      for (uint32_t row = 0; row < batch.num_rows(); ++row) {
        text_.clear();
        AppendRowJson(batch, row, text_);
        if (text_.size() > kMaxRecordBytes) {
          output.failures.push_back({row, RecordTooLarge(text_.size())});
          continue;
        }
        HR_TRY(messages.Append(text_));
        messages.slices.back().is_json = true;
        output.parents.push_back(row);
      }
      output.done = batch.num_rows();
      return {};
    }

   private:
    ToMessagesStep& step_;
    std::string text_;
  };

  void Remember(SchemaPtr schema) {
    const std::scoped_lock lock(mutex_);
    in_hand_[std::this_thread::get_id()] = last_schema_ = std::move(schema);
  }

  std::string name_ = "to JSON";
  std::string version_;
  mutable std::mutex mutex_;
  SchemaPtr last_schema_;
  std::map<std::thread::id, SchemaPtr> in_hand_;
};

}  // namespace

void AppendJson(const arrow::Array& array, int64_t index, std::string& out) {
  AppendValue(*array.data(), index, out);
}

void AppendRowJson(const arrow::RecordBatch& batch, int64_t row, std::string& out) {
  AppendObject(batch.schema()->fields(), batch.column_data(), row, out);
}

std::unique_ptr<Step> NewToMessagesStep() { return std::make_unique<ToMessagesStep>(); }

}  // namespace headrace
