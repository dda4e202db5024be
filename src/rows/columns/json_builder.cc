#include "rows/columns/json_builder.h"

#include <arrow/api.h>

#include <unordered_set>

#include "rows/columns/json_learner.h"

namespace headrace {

namespace {

using arrow::Type;

/// IsKey can read this far, which the padding after a message allows.
constexpr size_t kMaxExpectedKey = 64;

/// `name` needs no escape.
bool IsKey(const char* key, const std::string& name) {
  return key[name.size()] == '"' && std::memcmp(key, name.data(), name.size()) == 0;
}

}  // namespace

JsonBuilder::JsonBuilder(const arrow::FieldVector& fields, const ToRowsOptions& options)
    : options_(options),
      is_declared_(options.declared != nullptr),
      root_(arrow::Field("", arrow::struct_(fields))) {}

Status JsonBuilder::Append(std::string_view message) {
  const int64_t row = root_.length();
  if (reader_.Read(message, [&](auto& object) { return Members(object, root_); })) [[likely]] {
    return {};
  }
  root_.MoveTo(row);
  return TakeFault(message);
}

Status JsonBuilder::AppendTo(std::string_view message, Column& column) {
  path_ = {&column.name()};
  const auto walk = [&](auto& object) {
    int count = 0;
    for (auto member : object) {
      JsonValue value;
      if (++count > 1) return Refuse(column, "string", message);
      if (member.value().get(value) || !Value(value, column)) return false;
    }
    return true;
  };
  return reader_.Read(message, walk) ? Status() : TakeFault(message);
}

Status JsonBuilder::TakeFault(std::string_view message) {
  path_.clear();
  const Status fault = std::exchange(fault_, {});
  HR_TRY(reader_.Check(message));
  return fault.ok() ? Failed("the record has half of a surrogate pair, which is not Unicode")
                    : fault;
}

BatchPtr JsonBuilder::Finish() { return FinishBatch(root_, root_.length(), schema_); }

bool JsonBuilder::Value(JsonValue value, Column& column) {
  JsonType type{};
  if (value.type().get(type)) return false;
  const Type::type id = column.id();
  if (type == JsonType::string && id == Type::STRING) {
    std::string_view text;
    if (value.get_string().get(text)) return false;
    column.AppendPadded(text);
    return true;
  }
  if (type == JsonType::null) {
    column.MoveTo(column.length() + 1);
    return LiteralOf(value) == "null";
  }
  const bool is_object = type == JsonType::object;
  if (is_object && id == Type::STRUCT) {
    simdjson::ondemand::object object;
    return !value.get_object().get(object) && Members(object, column);
  }
  if (id == Type::EXTENSION) {
    const std::optional<std::string_view> text = reader_.TextOf(value);
    if (text) column.AppendBytes(*text);
    return text.has_value();
  }
  if (is_object)
    return id == Type::MAP ? Entries(value, column) : Refuse(column, "struct", "{...}");
  if (type == JsonType::array)
    return id == Type::LIST ? Items(value, column) : Refuse(column, "list", "[...]");
  return Scalar(value, type, column);
}

bool JsonBuilder::Scalar(JsonValue& value, JsonType type, Column& column) {
  const Type::type id = column.id();
  std::string_view text;
  if (type == JsonType::string) {
    if (value.get_string().get(text)) return false;
    const bool is_lenient = is_declared_ || (column.is_mixed() && IsNonFinite(text));
    const bool may_convert = is_lenient || (id != Type::BOOL && !IsNumeric(id));
    return (may_convert && column.AppendParsed(text, is_lenient)) || Refuse(column, "string", text);
  }
  text = LiteralOf(value);
  const bool is_number = type == JsonType::number;
  if (is_number ? IsNumeric(id) || (is_declared_ && id == Type::BOOL) : id == Type::BOOL) {
    // A declared type would also take spellings that are not JSON.
    const bool is_valid =
        is_number ? !is_declared_ || IsJsonNumber(text) : text == "true" || text == "false";
    if (is_valid && column.AppendParsed(text, is_declared_)) return true;
  } else if (id == Type::STRING && (is_declared_ || column.is_mixed()) &&
             (IsJsonNumber(text) || text == "true" || text == "false")) {
    column.AppendBytes(text);
    return true;
  }
  return Refuse(column, is_number ? "number" : "boolean", text);
}

bool JsonBuilder::Members(simdjson::ondemand::object& object, Column& column) {
  const int64_t row = column.length();
  const bool is_root = &column == &root_;
  column.AppendStruct();
  std::vector<Column>& fields = column.children();
  int* expected = column.successors().data();
  for (auto next : object) {
    if (next.error()) return false;
    simdjson::ondemand::field& member = next.value_unsafe();
    int index = *expected;
    if (index < 0 || !IsKey(member.key().raw(), fields[index].name())) [[unlikely]] {
      const std::string_view raw = member.escaped_key();
      const bool is_escaped = raw.find('\\') != std::string_view::npos;
      std::string_view key = raw;
      if (is_escaped && member.unescaped_key().get(key)) return false;
      index = column.Find(key, /*in_any_case=*/is_declared_);
      if (index < 0 && is_root && !IsWanted(options_.only, key)) continue;
      // Two keys that differ in case must not share a column.
      if (index < 0 ||
          (is_declared_ && fields[index].length() > row && fields[index].name() != key)) {
        fault_ = Failed("the record has the field `{}`, which is not among the declared columns",
                        PathTo(key));
        return false;
      }
      if (!is_escaped && fields[index].name() == raw && raw.size() < kMaxExpectedKey)
        *expected = index;
    }
    if (is_declared_ && fields[index].length() > row) {
      fault_ = Failed("the record has the field `{}` twice", PathTo(fields[index].name()));
      return false;
    }
    expected = &column.successors()[index + 1];
    // Of keys that repeat the last counts, as in JavaScript.
    Column& field = fields[index];
    field.MoveTo(row);
    path_.push_back(&field.name());
    if (!Value(member.value(), field)) return false;
    path_.pop_back();
  }
  return !is_declared_ || HasRequired(column);
}

bool JsonBuilder::HasRequired(Column& column) {
  const int64_t row = column.length() - 1;
  for (const Column& field : column.children()) {
    if (field.length() <= row &&
        (field.is_required() || (options_.needs_every_column && &column == &root_))) {
      fault_ = Failed("the record lacks the declared column `{}`", PathTo(field.name()));
    } else if (field.is_required() && !field.HasValueAt(row)) {
      fault_ = NullInRequired(PathTo(field.name()));
    }
  }
  return fault_.ok();
}

bool JsonBuilder::Entries(JsonValue& value, Column& column) {
  Column& keys = column.children()[0];
  std::unordered_set<std::string_view> taken;
  for (auto member : value.get_object()) {
    std::string_view key;
    JsonValue item;
    if (member.unescaped_key().get(key) || member.value().get(item)) return false;
    if (!taken.insert(key).second) return Refuse(column, "repeated key", key);
    if (keys.id() == Type::STRING) {
      keys.AppendBytes(key);
    } else if (!keys.AppendParsed(key, is_declared_)) {
      return Refuse(column, "key", key);
    }
    if (!Value(item, column.children()[1])) return false;
  }
  column.EndRow(keys.length());
  return true;
}

bool JsonBuilder::Items(JsonValue& value, Column& column) {
  Column& items = column.children()[0];
  for (auto next : value.get_array()) {
    JsonValue item;
    if (next.get(item) || !Value(item, items)) return false;
  }
  column.EndRow(items.length());
  return true;
}

bool JsonBuilder::Refuse(const Column& column, std::string_view found, std::string_view value) {
  fault_ = Mismatch(PathTo(""), *column.type(), found, value);
  return false;
}

std::string JsonBuilder::PathTo(std::string_view name) const {
  std::vector<std::string_view> names;
  names.reserve(path_.size() + 1);
  for (const std::string* each : path_) names.emplace_back(*each);
  if (!name.empty()) names.push_back(name);
  return Join(names, ".");
}

}  // namespace headrace
