#pragma once

#include <string>
#include <vector>

#include "rows/builtins/json_view.h"

namespace headrace {

inline constexpr std::string_view kDefaultPlaceholder = "__debezium_unavailable_value";

/// What Debezium writes for a large value that an update left alone, and the log therefore lacks.
class Placeholders {
 public:
  explicit Placeholders(const std::string& placeholder);

  /// A quick test that is true of every row that has one.
  bool MayBeIn(JsonView row) const;

  /// Writes `row` with the values of `before` in their place. Where that has none it writes null,
  /// and adds the column's name to `unchanged`, the items of a JSON list.
  void Resolve(JsonView row, JsonView before, std::string& out, std::string& unchanged) const;

 private:
  bool Matches(JsonView value) const;

  /// As JSON, for each type of column.
  std::vector<std::string> spellings_;
  /// Each spelling has one of these in it.
  std::vector<std::string> traces_;
};

}  // namespace headrace
