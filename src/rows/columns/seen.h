#pragma once

// The rules of type inference, for JSON and CSV alike.

#include "core/json.h"
#include "rows/arrow_rows.h"
#include "rows/columns/numbers.h"
#include "rows/columns/times.h"

namespace headrace {

/// The limit on a schema's columns, nested ones included.
inline constexpr size_t kMaxColumns = 10'000;

/// What is known of the values met so far in one field. Their order makes no difference.
struct Seen {
  enum Kind : uint16_t {
    kBoolean = 1 << 0,
    kNumber = 1 << 1,
    kText = 1 << 2,
    kObject = 1 << 3,
    kArray = 1 << 4,
    kLocalMoment = 1 << 5,
    kUtcMoment = 1 << 6,
  };

  uint16_t kinds = 0;
  NumberRange numbers{};
  bool has_time = false;
  bool fits_micros = true;
  bool fits_nanos = true;

  void AddNumber(std::string_view literal);
  void AddMoment(const Moment& moment);
  void Add(const Seen& other);

  /// The narrowest type that holds every one of these scalars exactly, or null if only text does.
  TypePtr ScalarType() const;

  bool operator==(const Seen&) const = default;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NumberRange, digits, scale, fits_int64, fits_double)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Seen, kinds, numbers, has_time, fits_micros, fits_nanos)

/// The type of a field for which `wanted` is now inferred, given that rows of the type `published`
/// may have been committed. Null if no type serves both.
TypePtr AfterPublishing(const TypePtr& published, const TypePtr& wanted);

/// The failure of a record whose `value`, of type `found`, does not fit the field at `path`.
Error Mismatch(std::string_view path, const arrow::DataType& type, std::string_view found,
               std::string_view value);

Error NullInRequired(std::string_view path);
Error TooManyColumns();

}  // namespace headrace
