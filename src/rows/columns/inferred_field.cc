#include "rows/columns/inferred_field.h"

#include <arrow/api.h>
#include <arrow/extension/json.h>

#include <bit>

#include "rows/columns/column.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

/// An object with more keys than this in all is a map, unless one object has half of them.
constexpr size_t kUsualFields = 200;
constexpr size_t kMostFields = 2000;

constexpr uint16_t kContainers = Seen::kObject | Seen::kArray;

bool IsMixed(const Seen& seen) { return std::popcount(seen.kinds) > 1; }

/// The hint of a struct, list or map passes to its children once it has had a value.
bool HasHintedType(const InferredField& field) {
  return field.hint && (field.hint->num_fields() == 0 || field.seen.kinds == 0);
}

void Merge(InferredField& into, const InferredField& from);

void MakeMap(InferredField& field) {
  if (std::exchange(field.is_map, true)) return;
  InferredField value;
  for (const InferredField& child : std::exchange(field.children, {})) Merge(value, child);
  field.indices.clear();
  field.AddChild(std::move(value));
}

void Merge(InferredField& into, const InferredField& from) {
  into.is_json = into.is_json || from.is_json;
  into.widest = std::max(into.widest, from.widest);
  into.Widen(from.seen, /*is_loose=*/true);
  if (into.is_json) return;
  if (from.is_map) MakeMap(into);
  for (const InferredField& child : from.children) {
    const std::string name = into.is_map ? "" : child.name;
    const auto known = into.indices.find(name);
    Merge(known == into.indices.end() ? into.AddChild({name}) : into.children[known->second],
          child);
  }
  into.ConsiderMap();
}

TypePtr StoredType(const Json& name) {
  const Result<TypePtr> type = ParseType(name.get<std::string>());
  return type.ok() ? *type : nullptr;
}

}  // namespace

TypePtr InferredField::Type(bool is_guess) const {
  if (is_json) return arrow::extension::json();
  if (seen.kinds == Seen::kArray)
    return arrow::list(children.empty() ? arrow::field("", arrow::null())
                                        : children[0].Field(is_guess));
  if (is_map) return arrow::map(arrow::utf8(), children[0].Field(is_guess));
  if (seen.kinds == Seen::kObject) {
    arrow::FieldVector fields;
    for (const InferredField& child : children) fields.push_back(child.Field(is_guess));
    return arrow::struct_(fields);
  }
  if (HasHintedType(*this)) return hint;
  const TypePtr type = seen.ScalarType();
  return AfterPublishing(published, type ? type : arrow::utf8());
}

std::shared_ptr<arrow::Field> InferredField::Field(bool is_guess) const {
  const TypePtr type = Type(is_guess);
  if (type->id() == arrow::Type::INT64)
    return MarkedField(name, type, is_guess && seen.numbers.fits_double ? kFitsDoubleKey : "");
  const bool is_mixed = type->id() == arrow::Type::STRING
                            ? (seen.kinds & ~Seen::kText) != 0 || published
                            : hint && arrow::is_floating(type->id());
  return MarkedField(name, type, is_mixed ? kMixedKey : "");
}

size_t InferredField::CountColumns() const {
  size_t count = 0;
  for (const InferredField& child : children) count += child.CountColumns();
  return std::max<size_t>(count, 1);
}

InferredField& InferredField::AddChild(InferredField child) {
  indices.emplace(child.name, children.size());
  return children.emplace_back(std::move(child));
}

void InferredField::Update(std::vector<InferredField> changed) {
  for (InferredField& child : changed) {
    const auto known = indices.find(child.name);
    if (known == indices.end()) {
      AddChild(std::move(child));
    } else {
      children[known->second] = std::move(child);
    }
  }
}

bool InferredField::Widen(const Seen& more, bool is_loose) {
  seen.Add(more);
  const bool has_clash = IsMixed(seen) && (seen.kinds & kContainers) != 0;
  if (published && published->id() != arrow::Type::NA) {
    const bool is_container = (seen.kinds & kContainers) != 0;
    return !has_clash && is_container == (published->num_fields() > 0) && (is_container || Type());
  }
  if (has_clash && !is_loose) return false;
  is_json = is_json ||
            (is_loose && (IsMixed(seen) || (seen.kinds == Seen::kNumber && !seen.ScalarType())));
  if (is_json) {
    children.clear();
    indices.clear();
    is_map = false;
  }
  return true;
}

void InferredField::ConsiderMap() {
  const size_t fields = children.size();
  if (!published && (fields > kMostFields || (fields > kUsualFields && fields > 2 * widest)))
    MakeMap(*this);
}

void InferredField::Publish() {
  if (seen.kinds == Seen::kObject && children.empty()) is_json = true;
  if (seen.kinds == Seen::kArray && children.empty() && !is_json) AddChild({});
  published = Type();
  // Records past a sample were not counted.
  if (published->id() == arrow::Type::INT64)
    seen.numbers.digits = std::numeric_limits<int64_t>::digits10 + 1;
  for (InferredField& child : children) child.Publish();
}

Json InferredField::ToJson() const {
  Json json{{"name", name},  {"seen", seen},     {"json", is_json},
            {"map", is_map}, {"widest", widest}, {"children", Json::array()}};
  if (HasHintedType(*this)) json["hint"] = TypeName(*hint);
  for (const InferredField& child : children) json["children"].push_back(child.ToJson());
  return json;
}

InferredField InferredField::FromJson(const Json& json) {
  InferredField field{json.at("name"), json.at("seen"), json.at("json"), json.at("map"),
                      json.at("widest")};
  if (json.contains("hint")) field.hint = StoredType(json["hint"]);
  for (const Json& child : json.at("children")) field.AddChild(FromJson(child));
  return field;
}

}  // namespace headrace
