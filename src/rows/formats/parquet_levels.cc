#include "rows/formats/parquet_levels.h"

#include <arrow/api.h>

#include <numeric>

namespace headrace {
namespace {

struct Depth {
  uint8_t definition = 0;
  uint8_t repetition = 0;
};

/// Has no branch on validity, which real data makes unpredictable.
LevelSlots WithoutNulls(const arrow::ArrayData& data, int64_t offset, LevelSlots slots,
                        uint8_t definition) {
  const uint8_t* validity = data.type->id() == arrow::Type::NA ? nullptr : data.buffers[0]->data();
  uint8_t* const definitions = slots.definitions.data();
  uint32_t* const entries = slots.entries.data();
  uint32_t* const positions = slots.positions.data();
  size_t kept = 0;
  for (size_t i = 0, count = slots.entries.size(); i < count; ++i) {
    const uint32_t entry = entries[kept] = entries[i];
    const uint32_t position = positions[kept] = positions[i];
    const uint8_t is_valid =
        validity != nullptr && arrow::bit_util::GetBit(validity, offset + position) ? 1 : 0;
    definitions[entry] = definition | static_cast<uint8_t>(-is_valid);
    kept += is_valid;
  }
  slots.entries.resize(kept);
  slots.positions.resize(kept);
  return slots;
}

LevelSlots OfItems(const int32_t* offsets, const LevelSlots& lists, Depth depth) {
  LevelSlots items;
  const uint32_t* position = lists.positions.data();
  for (size_t entry = 0; entry < lists.definitions.size(); ++entry) {
    const bool is_defined = lists.definitions[entry] == LevelSlots::kDefined;
    const int32_t first = is_defined ? offsets[*position] : 0;
    const int32_t end = is_defined ? offsets[*position++ + 1] : 0;
    items.repetitions.push_back(lists.repetitions.empty() ? 0 : lists.repetitions[entry]);
    if (first == end)
      items.definitions.push_back(std::min(lists.definitions[entry], depth.definition));
    for (int32_t item = first; item < end; ++item) {
      if (item > first) items.repetitions.push_back(depth.repetition + 1);
      items.entries.push_back(items.definitions.size());
      items.positions.push_back(item);
      items.definitions.push_back(LevelSlots::kDefined);
    }
  }
  return items;
}

void Visit(const arrow::Field& field, const arrow::ArrayData& data, int64_t offset,
           const LevelSlots& above, Depth depth, const LeafVisitor& visit) {
  offset += data.offset;
  const bool has_nulls = field.nullable() && data.GetNullCount() > 0;
  const LevelSlots own =
      has_nulls ? WithoutNulls(data, offset, above, depth.definition) : LevelSlots();
  const LevelSlots& slots = has_nulls ? own : above;
  if (field.nullable()) ++depth.definition;
  const arrow::DataType& type = *field.type();
  if (type.id() == arrow::Type::STRUCT) {
    for (int i = 0; i < type.num_fields(); ++i)
      Visit(*type.field(i), *data.child_data[i], offset, slots, depth, visit);
  } else if (type.id() == arrow::Type::LIST || type.id() == arrow::Type::MAP) {
    const LevelSlots items = OfItems(data.GetValues<int32_t>(1, offset), slots, depth);
    ++depth.definition;
    ++depth.repetition;
    Visit(*type.field(0), *data.child_data[0], 0, items, depth, visit);
  } else {
    visit(data, offset, slots);
  }
}

}  // namespace

LevelSlots LevelSlots::OfRows(size_t rows) {
  LevelSlots slots{.definitions = std::vector<uint8_t>(rows, kDefined),
                   .entries = std::vector<uint32_t>(rows)};
  std::iota(slots.entries.begin(), slots.entries.end(), 0);
  slots.positions = slots.entries;
  return slots;
}

void VisitLeaves(const arrow::Field& field, const arrow::ArrayData& data, const LevelSlots& rows,
                 const LeafVisitor& visit) {
  Visit(field, data, 0, rows, {}, visit);
}

}  // namespace headrace
