#pragma once

// Debezium's encoded values as plain JSON: decimals as numbers, and times as ISO 8601.

#include <string>
#include <vector>

#include "core/status.h"
#include "rows/builtins/json_view.h"

namespace headrace {

/// The part of a Kafka Connect schema that says how values are encoded.
class ConnectSchema {
 public:
  /// The schema of the rows, from that of a whole event.
  static ConnectSchema OfRows(JsonView envelope);

  /// Whether no value in it is encoded.
  bool is_plain() const { return kind_ == Kind::kPlain; }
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
  Status AppendMembers(JsonView value, std::string& out) const;

  Kind kind_ = Kind::kPlain;
  std::string field_;
  /// The digits after the point, of a decimal or of a second.
  int64_t scale_ = 0;
  /// Only those that are not plain.
  std::vector<ConnectSchema> children_;
};

/// Replaces MongoDB's wrappers, such as {"$oid": ...}, with the values in them.
void AppendPlainMongo(JsonView value, std::string& out);

}  // namespace headrace
