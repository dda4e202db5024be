#pragma once

// Finding, reading and replacing the fields inside arrays, without copying values.

#include <arrow/type_fwd.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rows/arrow_rows.h"

namespace headrace {

/// A child's index at each level.
using Route = std::span<const int>;

/// A field that a dotted path leads to.
struct FoundField {
  std::vector<int> route;
  TypePtr type;
  /// Spelt as in the schema.
  std::string path;
  /// The rest of the path, if `type` is a map, or null and so of a shape not yet known.
  std::optional<std::string> key{};
  bool is_in_list = false;
};

/// Every field of `row` that `path` can mean: names may hold dots and match in any letter case,
/// and lists are passed through. None is an error.
Result<std::vector<FoundField>> FindFields(const arrow::DataType& row, std::string_view path,
                                           const Place& place);

/// The one field that `path` means, of which a row has one value.
Result<FoundField> FindField(const arrow::DataType& row, std::string_view path, const Place& place);

/// The same for a field that must hold text.
Result<FoundField> FindTextField(const arrow::DataType& row, std::string_view path,
                                 const Place& place);

/// Refuses a name for a new column that `row` has in any letter case.
Status CheckNewColumn(const arrow::DataType& row, std::string_view name, const Place& place);

/// A struct's field, null wherever the struct is; or the elements of a list or map.
Result<ArrayPtr> ChildOf(const ArrayPtr& parent, int index);
Result<ArrayPtr> DescendantOf(ArrayPtr array, Route route);

/// `array` with `replacement`, of the same length, in place of DescendantOf(array, route). A null
/// pointer removes a struct's field, and with its last field the struct.
Result<ArrayPtr> Replace(const ArrayPtr& array, Route route, ArrayPtr replacement);

std::shared_ptr<arrow::StructArray> AsStruct(const ArrayPtr& array);
std::shared_ptr<arrow::StructArray> WithColumn(const arrow::StructArray& rows,
                                               const std::string& name, ArrayPtr column);

/// The bytes of a text, JSON or binary array, or null for any other.
const arrow::BinaryArray* AsBytes(const arrow::Array& array);

inline constexpr uint32_t kNoRow = UINT32_MAX;

/// `numbers` as an array, null where one is kNoRow.
Result<ArrayPtr> ToArray(std::span<const uint32_t> numbers);
/// A copy of those rows, null where one is kNoRow.
Result<ArrayPtr> TakeRows(const arrow::Array& array, std::span<const uint32_t> rows);

}  // namespace headrace
