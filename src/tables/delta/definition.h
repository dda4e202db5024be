#pragma once

#include "tables/table_log.h"

namespace headrace::tables::delta {

/// A table's `protocol` and `metaData` actions, and what they allow. The methods throw if those are
/// malformed.
struct Definition {
  // Each is null until the table has one.
  Json protocol{};
  Json metadata{};
  /// The `schemaString` of `metadata`, parsed.
  Json schema{};

  /// In lower case. Empty if it is not set.
  std::string Property(const std::string& name) const;
  /// Nothing if it is not set, and a century if it is set to something that we cannot read.
  std::optional<std::chrono::milliseconds> Interval(const std::string& name) const;

  Status CheckReadable() const;
  Status CheckWritable(Operation operation) const;
  /// False if the table asks for statistics in a form that our checkpoints do not have.
  bool TakesOurCheckpoints() const;

  Result<TableLayout> Layout() const;
  /// This table, or a new one, with another layout and the features which that needs.
  Result<Definition> With(const TableLayout& layout) const;
};

}  // namespace headrace::tables::delta
