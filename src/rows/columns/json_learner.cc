#include "rows/columns/json_learner.h"

#include <arrow/api.h>

#include "rows/columns/column.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

/// Deeper values are kept as JSON text, since readers of columns refuse much more.
constexpr int kMaxColumnDepth = 24;

bool FitsHint(const TypePtr& hint, uint16_t kind, std::string_view text) {
  const arrow::Type::type id = hint->id();
  if (id == arrow::Type::STRUCT || id == arrow::Type::MAP) return kind == Seen::kObject;
  if (id == arrow::Type::LIST) return kind == Seen::kArray;
  if (id == arrow::Type::STRING) return kind == Seen::kText;
  const uint16_t usual = id == arrow::Type::BOOL ? Seen::kBoolean
                         : IsNumeric(id)         ? Seen::kNumber
                                                 : Seen::kText;
  return kind == usual && Column(arrow::Field("", hint)).AppendParsed(text, /*may_round=*/false);
}

TypePtr HintFor(const TypePtr& outer, std::string_view name) {
  if (!outer || outer->num_fields() == 0) return nullptr;
  if (outer->id() == arrow::Type::LIST) return outer->field(0)->type();
  if (outer->id() == arrow::Type::MAP) return outer->field(0)->type()->field(1)->type();
  const auto field =
      static_cast<const arrow::StructType&>(*outer).GetFieldByName(std::string(name));
  return field ? field->type() : nullptr;
}

/// A hint can come later than a field's first null, or than an object's first members.
void TakeHint(InferredField& field, const TypePtr& hint) {
  if (!hint || hint->id() == arrow::Type::NA || field.is_json) return;
  if (field.seen.kinds == 0 && !field.hint) {
    field.is_json = hint->id() == arrow::Type::EXTENSION;
    if (!field.is_json) field.hint = hint;
  } else if ((field.seen.kinds == Seen::kObject && !field.is_map &&
              hint->id() == arrow::Type::STRUCT) ||
             (field.seen.kinds == Seen::kArray && hint->id() == arrow::Type::LIST)) {
    field.hint = hint;
  }
}

std::string NameOf(const Seen& value) {
  if (value.kinds == Seen::kObject) return "struct";
  if (value.kinds == Seen::kArray) return "list";
  const TypePtr type = value.ScalarType();
  return type ? TypeName(*type) : value.kinds == Seen::kNumber ? "number" : "string";
}

}  // namespace

bool IsWanted(const std::vector<std::string>& only, std::string_view name) {
  return only.empty() || std::ranges::count(only, Lowercase(name)) > 0;
}

Result<std::vector<InferredField>> JsonLearner::Learn(const InferredField& root,
                                                      std::string_view message,
                                                      const TypePtr& hints) {
  const auto walk = [&](InferredField& schema, bool only_looks) {
    only_looks_ = only_looks;
    path_.clear();
    fault_ = {};
    return reader_.Read(
        message, [&](auto& object) { return Members(object, schema, 0, /*is_loose=*/false); });
  };
  root_ = &root;
  // Few records change anything, and one that fails must leave no trace.
  if (walk(const_cast<InferredField&>(root), /*only_looks=*/true))
    return std::vector<InferredField>();
  HR_TRY(reader_.Check(message));
  InferredField wider{.hint = hints};
  if (!walk(wider, /*only_looks=*/false)) {
    return fault_.ok() ? Failed("the record has half of a surrogate pair, which is not Unicode")
                       : fault_.error();
  }
  size_t columns = wider.CountColumns();
  for (const InferredField& child : root.children)
    columns += wider.indices.contains(child.name) ? 0 : child.CountColumns();
  if (columns > kMaxColumns) return TooManyColumns();
  return std::move(wider.children);
}

bool JsonLearner::Value(JsonValue value, InferredField& field, int depth, bool is_loose) {
  JsonType type{};
  if (value.type().get(type)) return false;
  if (field.is_json || type == JsonType::null) return true;
  Seen more;
  std::string_view text;
  if (type == JsonType::object || type == JsonType::array) {
    if (depth > kMaxColumnDepth && field.seen.kinds == 0)
      return !only_looks_ && (field.is_json = true);
    more.kinds = type == JsonType::object ? Seen::kObject : Seen::kArray;
    text = type == JsonType::object ? "{...}" : "[...]";
  } else if (type == JsonType::string) {
    more.kinds = Seen::kText;
    if ((field.hint || !only_looks_) && value.get_string().get(text)) return false;
    if (field.hint && arrow::is_floating(field.hint->id()) && IsNonFinite(text)) return true;
  } else if (text = LiteralOf(value); type == JsonType::number) {
    more.AddNumber(text);
  } else {
    more.kinds = Seen::kBoolean;
  }
  if (!Note(field, more, text, is_loose)) return false;
  if (field.is_json) return true;
  if (type == JsonType::array) return Items(value, field, depth);
  simdjson::ondemand::object object;
  return type != JsonType::object ||
         (!value.get_object().get(object) && Members(object, field, depth, is_loose));
}

bool JsonLearner::Note(InferredField& field, const Seen& more, std::string_view text,
                       bool is_loose) {
  const bool loses_hint = field.hint && !FitsHint(field.hint, more.kinds, text);
  Seen both = field.seen;
  both.Add(more);
  if (both == field.seen && !loses_hint) return true;
  if (only_looks_) return false;
  const TypePtr before = field.Type();
  if (loses_hint) field.hint = nullptr;
  if (field.hint && arrow::is_list_like(field.hint->id())) {
    // Its items keep their type even if there are none.
    field.is_map = field.hint->id() == arrow::Type::MAP;
    Child(field, "");
  }
  if (field.Widen(more, is_loose)) return true;
  fault_ = Mismatch(Join(path_, "."), *before, NameOf(more), text)
               .Hint(
                   "mend the record in a step or, to keep any value, declare the field as `json` "
                   "in a schema");
  return false;
}

InferredField* JsonLearner::Child(InferredField& field, std::string_view name) {
  const auto known = field.indices.find(name);
  InferredField* child = known == field.indices.end() ? nullptr : &field.children[known->second];
  if (only_looks_) return child;
  if (child == nullptr) child = &field.AddChild({.name = std::string(name)});
  TakeHint(*child, HintFor(field.hint, name));
  return child;
}

bool JsonLearner::Members(simdjson::ondemand::object& object, InferredField& field, int depth,
                          bool is_loose) {
  size_t count = 0;
  for (auto member : object) {
    std::string_view key;
    JsonValue value;
    if (member.unescaped_key().get(key) || member.value().get(value)) return false;
    if (depth == 0 && !IsWanted(only_, key)) continue;
    if (depth == 0 && !field.indices.contains(key)) {
      if (const auto known = root_->indices.find(key); known != root_->indices.end())
        field.AddChild(root_->children[known->second]);
    }
    InferredField* child = Child(field, field.is_map ? "" : key);
    path_.push_back(key);
    if (child == nullptr || !Value(value, *child, depth + 1, is_loose || field.is_map))
      return false;
    path_.pop_back();
    ++count;
  }
  if (only_looks_ || depth == 0) return true;
  field.widest = std::max(field.widest, count);
  field.ConsiderMap();
  return true;
}

bool JsonLearner::Items(JsonValue& value, InferredField& field, int depth) {
  for (auto next : value.get_array()) {
    JsonValue item;
    InferredField* child = Child(field, "");
    if (child == nullptr || next.get(item) || !Value(item, *child, depth + 1, /*is_loose=*/true))
      return false;
  }
  return true;
}

}  // namespace headrace
