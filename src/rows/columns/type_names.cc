// Types as text.

#include <arrow/api.h>
#include <arrow/extension/json.h>

#include <set>

#include "core/text.h"
#include "rows/columns/columns.h"
#include "rows/columns/numbers.h"

namespace headrace {
namespace {

using arrow::TimeUnit;
using arrow::Type;

constexpr int kMaxTypeDepth = 200;

struct NamedType {
  /// Separated by `|`. The first is ours.
  std::string_view names;
  TypePtr type;
};

const std::vector<NamedType>& NamedTypes() {
  static const std::vector<NamedType> kTypes{
      {"string|text|varchar|char|utf8|uuid|geography", arrow::utf8()},
      {"int64|bigint|long|integer", arrow::int64()},
      {"int32|int", arrow::int32()},
      {"int16|smallint|short", arrow::int16()},
      {"int8|tinyint", arrow::int8()},
      {"uint64|ubigint", arrow::uint64()},
      {"uint32", arrow::uint32()},
      {"uint16", arrow::uint16()},
      {"uint8", arrow::uint8()},
      {"double|float64|float", arrow::float64()},
      {"float32|real", arrow::float32()},
      {"boolean|bool", arrow::boolean()},
      {"binary|bytes|blob", arrow::binary()},
      {"json", arrow::extension::json()},
      {"date", arrow::date32()},
      {"time", arrow::time64(TimeUnit::MICRO)},
      {"time_ns", arrow::time64(TimeUnit::NANO)},
      {"timestamp|timestamptz", arrow::timestamp(TimeUnit::MICRO, "UTC")},
      {"timestamp_s", arrow::timestamp(TimeUnit::SECOND, "UTC")},
      {"timestamp_ms", arrow::timestamp(TimeUnit::MILLI, "UTC")},
      {"timestamp_ns", arrow::timestamp(TimeUnit::NANO, "UTC")},
      {"datetime|timestamp_ntz", arrow::timestamp(TimeUnit::MICRO)},
      {"datetime_s", arrow::timestamp(TimeUnit::SECOND)},
      {"datetime_ms", arrow::timestamp(TimeUnit::MILLI)},
      {"datetime_ns", arrow::timestamp(TimeUnit::NANO)},
      {"null", arrow::null()},
  };
  return kTypes;
}

bool IsWordCharacter(char c) {
  return IsDigit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

std::string QuoteIfNeeded(const std::string& name) {
  if (!name.empty() && std::ranges::all_of(name, IsWordCharacter)) return name;
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

class TypeParser {
 public:
  explicit TypeParser(std::string_view text) : text_(text), rest_(text) {}

  Result<std::shared_ptr<arrow::Field>> Whole(std::string name) {
    HR_ASSIGN(auto field, Field(std::move(name), 0));
    if (!Trim(rest_).empty()) return Unexpected();
    return field;
  }

 private:
  Result<std::shared_ptr<arrow::Field>> Field(std::string name, int depth) {
    if (depth > kMaxTypeDepth)
      return Failed("a type is nested deeper than the limit of {} levels", kMaxTypeDepth);
    HR_ASSIGN(TypePtr type, Base(depth));
    while (Take("[]")) type = arrow::list(type);
    const bool is_required = Take("not");
    if (is_required && !Take("null")) return Unexpected();
    return arrow::field(std::move(name), std::move(type), !is_required);
  }

  Result<TypePtr> Base(int depth) {
    const std::string word = Lowercase(Word());
    if (word == "decimal" || word == "numeric") return Decimal();
    if (word == "struct" || word == "list" || word == "array" || word == "map")
      return Nested(word, depth);
    std::vector<std::string_view> ours{"decimal", "list", "struct", "map"};
    for (const auto& [names, type] : NamedTypes()) {
      const std::vector<std::string_view> spellings = Split(names, '|');
      ours.push_back(spellings.front());
      if (std::ranges::count(spellings, word) == 0) continue;
      // A length, as in varchar(20), limits nothing.
      if (type->id() == Type::STRING && Take("(") && (Word().empty() || !Take(")")))
        return Unexpected();
      return type;
    }
    return Failed("there is no type `{}`", word).Hint("{}", Suggest(word, ours));
  }

  Result<TypePtr> Decimal() {
    if (!Take("(")) return arrow::decimal128(kMaxDecimalDigits, 9);
    const uint64_t precision = ParseCount(Word()).value_or(0);
    const uint64_t scale = Take(",") ? ParseCount(Word()).value_or(UINT64_MAX) : 0;
    if (!Take(")")) return Unexpected();
    if (precision < 1 || precision > kMaxDecimalDigits || scale > precision)
      return Failed("a decimal has from 1 to 38 digits, and no more than that after its point");
    return arrow::decimal128(static_cast<int>(precision), static_cast<int>(scale));
  }

  Result<TypePtr> Nested(const std::string& kind, int depth) {
    if (!Take("<")) return Unexpected();
    arrow::FieldVector fields;
    std::set<std::string> names;
    while (!Take(">")) {
      if (!fields.empty() && !Take(",")) return Unexpected();
      std::string name = kind == "struct" ? Name() : "";
      if (kind == "struct" && !names.insert(name).second)
        return Failed("the field `{}` is declared twice", name);
      Take(":");
      HR_ASSIGN(fields.emplace_back(), Field(std::move(name), depth + 1));
    }
    if (kind == "struct") return arrow::struct_(fields);
    if (fields.size() != (kind == "map" ? 2 : 1)) return Unexpected();
    if (kind == "map" && fields[0]->type()->id() == Type::NA)
      return Failed("a map's keys cannot be null");
    return kind == "map" ? arrow::map(fields[0]->type(), fields[1]->type())
                         : arrow::list(fields[0]->type());
  }

  std::string Name() {
    if (!Take("`")) return std::string(Word());
    std::string name;
    for (; !rest_.empty(); rest_.remove_prefix(1)) {
      if (rest_.starts_with("``")) {
        rest_.remove_prefix(1);
      } else if (rest_.starts_with('`')) {
        break;
      }
      name += rest_.front();
    }
    Take("`");
    return name;
  }

  std::string_view Word() {
    rest_ = Trim(rest_);
    const size_t size = std::ranges::find_if_not(rest_, IsWordCharacter) - rest_.begin();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  bool Take(std::string_view token) {
    rest_ = Trim(rest_);
    if (Lowercase(rest_.substr(0, token.size())) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Error Unexpected() const {
    return Failed("cannot read the type `{:.200}`", text_)
        .Hint(
            "types look like decimal(10,2), list<string>, map<string, int64> or struct<a: date>; "
            "within YAML's braces, quote one that has a comma");
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

std::string TypeName(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return fmt::format("decimal({},{})", decimal.precision(), decimal.scale());
    }
    case Type::LIST:
      return fmt::format("list<{}>", TypeName(*type.field(0)->type()));
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      return fmt::format("map<{}, {}>", TypeName(*map.key_type()), TypeName(*map.item_type()));
    }
    case Type::STRUCT: {
      std::vector<std::string> fields;
      for (const auto& field : type.fields())
        fields.push_back(QuoteIfNeeded(field->name()) + ": " + TypeName(*field->type()));
      return fmt::format("struct<{}>", Join(fields, ", "));
    }
    default:
      for (const auto& [names, known] : NamedTypes()) {
        if (known->Equals(type)) return std::string(names.substr(0, names.find('|')));
      }
      return type.ToString();
  }
}

Result<std::shared_ptr<arrow::Field>> ParseField(std::string name, std::string_view type) {
  return TypeParser(type).Whole(std::move(name));
}

Result<TypePtr> ParseType(std::string_view name) {
  HR_ASSIGN(const auto field, ParseField("", name));
  return field->type();
}

}  // namespace headrace
