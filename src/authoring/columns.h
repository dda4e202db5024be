#pragma once

#include <string>
#include <vector>

#include "core/records.h"

namespace headrace::authoring {

struct ColumnType {
  /// Such as `items[].price`.
  std::string name;
  std::string type;

  bool operator==(const ColumnType&) const = default;
};

/// The schema of rows, nested columns included, or the top-level fields that JSON records have.
Result<std::vector<ColumnType>> ColumnsOf(const Records& records);

struct ColumnChange {
  std::string name;
  /// Types. Empty where there is no such column.
  std::string before;
  std::string after;
};

std::vector<ColumnChange> DiffColumns(const std::vector<ColumnType>& before,
                                      const std::vector<ColumnType>& after);

}  // namespace headrace::authoring
