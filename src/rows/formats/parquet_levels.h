#pragma once

// Nested arrays as Parquet's flat columns, with their definition and repetition levels.

#include <cstdint>
#include <functional>
#include <vector>

#include "rows/arrow_rows.h"

namespace headrace {

/// The entries that some rows have in a column.
struct LevelSlots {
  /// In `definitions`, for an entry that has a value.
  static constexpr uint8_t kDefined = UINT8_MAX;

  std::vector<uint8_t> definitions{};
  /// Empty outside lists and maps.
  std::vector<uint8_t> repetitions{};
  /// For each entry that has a value: which entry it is, and where the value is in its array.
  std::vector<uint32_t> entries{};
  std::vector<uint32_t> positions{};

  /// An entry for each row, all with values.
  static LevelSlots OfRows(size_t rows);
};

/// Is given a leaf's array, what to add to each position to index its buffers, and its slots.
using LeafVisitor =
    std::function<void(const arrow::ArrayData& data, int64_t offset, const LevelSlots& slots)>;

/// Visits the leaves of one top-level column in Parquet's order.
void VisitLeaves(const arrow::Field& field, const arrow::ArrayData& data, const LevelSlots& rows,
                 const LeafVisitor& visit);

}  // namespace headrace
