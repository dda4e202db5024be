#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "rows/arrow_rows.h"

namespace headrace {

/// A field's property that holds its column's name, where Avro forbids that name.
inline constexpr std::string_view kAvroColumnName = "headrace.name";

/// One type of an Avro schema.
struct AvroType {
  /// How a value is encoded, and what must be done to make it a value of `column`.
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,  ///< Also strings and `fixed`.
    kEnum,
    kDecimal,
    kDecimalText,  ///< Too many digits for a decimal column.
    kUuid,
    kTimeMillis,
    kDurationPart,
    kRecord,
    kArray,
    kMap,
    kOptional,  ///< A union of one type, and perhaps null.
    // No other column can hold these two, so they become JSON text.
    kUnion,
    kRecursion,  ///< A record inside itself.
  };

  Kind kind = Kind::kNull;
  TypePtr column{};
  /// A record's fields, a union's branches, an array's items, or a map's keys and values.
  std::vector<const AvroType*> children{};
  /// Of a record's columns or an enum's symbols.
  std::vector<std::string> names{};
  std::optional<uint64_t> fixed_size{};
  int scale = 0;
  bool is_nullable = false;
  /// Of `column`, with all that is inside it.
  size_t type_count = 1;
  int height = 1;
};

/// A parsed Avro schema.
class AvroTypeTree {
 public:
  static Result<std::shared_ptr<const AvroTypeTree>> Parse(const Json& schema);

  /// Always a record: a schema of another type is its one field, `value`.
  const AvroType& row() const { return *row_; }

 private:
  std::deque<AvroType> types_;
  const AvroType* row_ = nullptr;
};

}  // namespace headrace
