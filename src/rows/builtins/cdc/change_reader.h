#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/options.h"
#include "rows/builtins/cdc/event.h"
#include "rows/builtins/cdc/placeholders.h"
#include "rows/builtins/cdc/values.h"

namespace headrace {

/// Reads the events of Debezium and of AWS DMS. What it returns lasts until the next call.
class ChangeReader {
 public:
  /// `options` are the cdc step's.
  explicit ChangeReader(const Options& options);

  /// `message` lies in a Messages buffer. An error is that message's fault.
  Result<Change> Read(std::string_view message);

  /// Where the change is in the log.
  const std::string& order() const { return order_; }
  /// The columns whose values the event lacks, as the items of a JSON list.
  const std::string& unchanged() const { return unchanged_; }

  /// The columns that schemas have declared since the last call, as a struct, or null. The first
  /// declaration of each counts, as it does for whoever infers types from the rows.
  TypePtr TakeRowType();

 private:
  /// The texts of a row on its way to plain JSON.
  struct Drafts {
    std::string resolved;
    std::string decoded;
  };

  Result<Change> ReadDebezium(const Event& event, JsonView schema);
  Result<Change> ReadDmsMessage(const Event& event);
  Result<Change> ReadDmsRow(const Event& event);
  /// `is_known` says whether order_ has the event's own position.
  Status SettleOrder(const Event& event, Change::Op op, bool is_known);
  Result<JsonView> Decode(JsonView row, JsonView before, JsonView schema, Drafts& drafts);
  const ConnectSchema& RowSchema(JsonView envelope);

  bool takes_debezium_;
  bool takes_dms_;
  bool has_key_;
  std::string order_path_;
  std::string before_field_;
  Placeholders placeholders_;

  Event event_;
  Event payload_;
  JsonScanner document_;
  std::map<std::string, ConnectSchema, std::less<>> schemas_;
  /// The rows' types since TakeRowType, in order.
  std::vector<TypePtr> row_types_;
  Drafts before_;
  Drafts after_;
  std::string order_;
  std::string unchanged_;
};

}  // namespace headrace
