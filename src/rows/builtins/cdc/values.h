#pragma once

// Debezium's encoded values as plain JSON: decimals as numbers, and times as ISO 8601.

#include <string>
#include <vector>

#include "core/status.h"
#include "rows/arrow_rows.h"
#include "rows/builtins/json_view.h"

namespace headrace {

/// The part of a Kafka Connect schema that says how values are encoded, and their types.
class ConnectSchema {
 public:
  /// The schema of the rows, from that of a whole event.
  static ConnectSchema OfRows(JsonView envelope);

  /// Whether no value in it is encoded.
  bool is_plain() const { return kind_ == Kind::kPlain; }
  /// That of the decoded values. Null if none suits, or the schema does not say.
  const TypePtr& type() const { return type_; }
  Status AppendDecoded(JsonView value, std::string& out) const;

 private:
  enum class Kind : uint8_t {
    kPlain,
    kStruct,
    kCollection,
    kDecimal,
    kVariableDecimal,
    kDate,
    kTime,
    kTimestamp,
  };

  explicit ConnectSchema(JsonView schema);
  /// False unless the schema names an encoding of a scalar.
  bool ReadEncoding(JsonView schema);
  Status AppendMembers(JsonView value, std::string& out) const;

  Kind kind_ = Kind::kPlain;
  std::string field_;
  TypePtr type_;
  /// A decimal's digits after the point.
  int64_t scale_ = 0;
  int64_t ticks_per_second_ = 1;
  /// Only those that are not plain.
  std::vector<ConnectSchema> children_;
};

/// Replaces MongoDB's wrappers, such as {"$oid": ...}, with the values in them.
void AppendPlainMongo(JsonView value, std::string& out);

}  // namespace headrace
