#pragma once

#include <map>
#include <vector>

#include "rows/columns/seen.h"

namespace headrace {

/// What JSON records have shown of one field, and of all that is inside it.
struct InferredField {
  std::string name{};
  Seen seen{};
  /// Nothing but JSON text holds its values.
  bool is_json = false;
  /// Its objects have data for keys.
  bool is_map = false;
  /// The most members that one of its objects had.
  size_t widest = 0;
  /// The type that it had before it was made into JSON, for as long as every value fits that.
  TypePtr hint{};
  /// The type in which rows have been committed. Of a struct, list or map only the kind counts.
  TypePtr published{};
  /// A struct's fields in the order in which they appeared, a list's item, or a map's value.
  std::vector<InferredField> children{};
  std::map<std::string, size_t, std::less<>> indices{};

  /// A type for a Column. Null if its values do not suit the published one. `is_guess` says that
  /// only some of the records have been seen.
  TypePtr Type(bool is_guess = false) const;
  std::shared_ptr<arrow::Field> Field(bool is_guess) const;
  size_t CountColumns() const;

  InferredField& AddChild(InferredField child);
  /// Each of these replaces the child of its name, or follows the others.
  void Update(std::vector<InferredField> changed);
  /// Takes in `more`. In a list or a map (`is_loose`) mixed values become JSON text. Elsewhere
  /// mixed scalars become text, and the result is false if an object or an array is in the mix.
  bool Widen(const Seen& more, bool is_loose);
  /// Turns a struct into a map, if its keys have come to look like data.
  void ConsiderMap();
  /// Fixes the present types as the published ones.
  void Publish();

  Json ToJson() const;
  /// Throws what nlohmann does.
  static InferredField FromJson(const Json& json);
};

}  // namespace headrace
