#include "rows/columns/seen.h"

#include <arrow/type.h>

#include "rows/columns/columns.h"

namespace headrace {

void Seen::AddNumber(std::string_view literal) {
  kinds |= kNumber;
  numbers.Add(literal);
}

void Seen::AddMoment(const Moment& moment) {
  // A timestamp column would forget any other offset.
  Add({.kinds = !moment.offset        ? kLocalMoment
                : *moment.offset == 0 ? kUtcMoment
                                      : kText,
       .has_time = moment.has_time,
       .fits_micros = moment.Ticks(1'000'000).has_value(),
       .fits_nanos = moment.Ticks(kNanosPerSecond).has_value()});
}

void Seen::Add(const Seen& other) {
  kinds |= other.kinds;
  numbers.Add(other.numbers);
  has_time = has_time || other.has_time;
  fits_micros = fits_micros && other.fits_micros;
  fits_nanos = fits_nanos && other.fits_nanos;
}

TypePtr Seen::ScalarType() const {
  if (kinds == 0) return arrow::null();
  if (kinds == kBoolean) return arrow::boolean();
  if (kinds == kNumber) {
    if (numbers.fits_int64) return arrow::int64();
    if (numbers.fits_double) return arrow::float64();
    if (numbers.digits + numbers.scale > kMaxDecimalDigits) return nullptr;
    return arrow::decimal128(kMaxDecimalDigits, numbers.scale);
  }
  if (kinds != kLocalMoment && kinds != kUtcMoment) return nullptr;
  if (!has_time) return arrow::date32();
  if (!fits_micros && !fits_nanos) return nullptr;
  return arrow::timestamp(fits_micros ? arrow::TimeUnit::MICRO : arrow::TimeUnit::NANO,
                          kinds == kUtcMoment ? "UTC" : "");
}

TypePtr AfterPublishing(const TypePtr& published, const TypePtr& wanted) {
  using arrow::Type;
  if (!published || published->id() == Type::NA) return wanted;
  if (published->id() == Type::STRING || published->Equals(*wanted)) return published;
  const bool is_wider_number = published->id() == Type::INT64 &&
                               (wanted->id() == Type::DOUBLE || wanted->id() == Type::DECIMAL128);
  return is_wider_number ? wanted : nullptr;
}

Error Mismatch(std::string_view path, const arrow::DataType& type, std::string_view found,
               std::string_view value) {
  return Failed("`{}` is {:.200}, which cannot hold the {} {:.80}", path, TypeName(type), found,
                value);
}

Error NullInRequired(std::string_view path) {
  return Failed("`{}` is null, and is declared `not null`", path);
}

Error TooManyColumns() {
  return Failed("the record would take the schema past the limit of 10,000 columns")
      .Hint("if its keys are data, put them in an object of their own, which becomes a map");
}

}  // namespace headrace
