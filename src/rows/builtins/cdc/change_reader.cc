#include "rows/builtins/cdc/change_reader.h"

#include <arrow/type.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "rows/builtins/cdc/order.h"

namespace headrace {
namespace {

using Op = Change::Op;

constexpr size_t kMaxSchemas = 256;

struct Spelling {
  std::string_view text;
  Op op;
};

constexpr auto kDebeziumOps = std::to_array<Spelling>({{"u", Op::kUpdate},
                                                       {"c", Op::kInsert},
                                                       {"r", Op::kSnapshot},
                                                       {"d", Op::kDelete},
                                                       {"t", Op::kTruncate},
                                                       {"m", Op::kNone}});
constexpr auto kDmsMessageOps = std::to_array<Spelling>({{"update", Op::kUpdate},
                                                         {"insert", Op::kInsert},
                                                         {"load", Op::kSnapshot},
                                                         {"delete", Op::kDelete}});
constexpr auto kDmsRowOps = std::to_array<Spelling>({{"U", Op::kUpdate},
                                                     {"I", Op::kInsert},
                                                     {"D", Op::kDelete},
                                                     {"", Op::kSnapshot},
                                                     {"null", Op::kSnapshot}});

Result<Op> ParseOp(std::span<const Spelling> spellings, JsonView op) {
  const auto found = std::ranges::find(spellings, op.unquoted(), &Spelling::text);
  if (found != spellings.end()) return found->op;
  return Failed("the change has an unknown operation: {:.40}", op.exists() ? op.text() : "none");
}

/// A heartbeat, the start or end of a transaction, or a change to a schema.
bool IsDebeziumNotice(JsonView event) {
  const std::string_view status = event["status"].unquoted();
  if (status == "BEGIN" || status == "END") return event["event_count"].exists();
  if (event["ddl"].exists() || event["tableChanges"].exists()) {
    return event["source"].exists() || event["databaseName"].exists();
  }
  return event["ts_ms"].exists() && event.Members().size() == 1;
}

JsonView Follow(JsonView value, std::string_view path) {
  if (const JsonView whole = value[path]; whole.exists()) return whole;
  const size_t dot = path.find('.');
  if (dot == std::string_view::npos) return {};
  return Follow(value[path.substr(0, dot)], path.substr(dot + 1));
}

}  // namespace

ChangeReader::ChangeReader(const Options& options)
    : takes_debezium_(options.Text("format") != "dms"),
      takes_dms_(options.Text("format") != "debezium"),
      has_key_(options.Has("key")),
      order_path_(options.Text("order")),
      before_field_(options.Text("before_image")),
      placeholders_(options.Text("placeholder")) {}

Result<Change> ChangeReader::Read(std::string_view message) {
  order_.clear();
  unchanged_.clear();
  if (Trim(message).empty()) return Change();
  HR_TRY(event_.Read(message));
  const bool is_dms_row = takes_dms_ && event_[Event::kFlatOp].exists();
  const Event* event = &event_;
  if (takes_debezium_ && !is_dms_row && event_[Event::kPayload].exists() &&
      (event_[Event::kSchema].exists() || event_.whole().Members().size() == 1)) {
    HR_TRY(payload_.ReadCopy(event_[Event::kPayload].text()));
    event = &payload_;
  }
  const JsonView whole = event->whole();
  if (!whole.has_value()) return Change();  // A tombstone.

  if (takes_debezium_ && !is_dms_row && (*event)[Event::kOp].exists()) {
    return ReadDebezium(*event, event_[Event::kSchema]);
  }
  if (takes_dms_ && (*event)[Event::kMetadata]["record-type"].exists()) {
    return ReadDmsMessage(*event);
  }
  if (is_dms_row || (!takes_debezium_ && whole.is_object())) return ReadDmsRow(*event);
  if (takes_debezium_ && IsDebeziumNotice(whole)) return Change();
  return Failed("the record is not a change event")
      .Hint(
          "Debezium's have `op`, and DMS's `metadata` or `Op`; for the rows of a DMS full load, "
          "set `format: dms`");
}

Result<Change> ChangeReader::ReadDebezium(const Event& event, JsonView schema) {
  Change change;
  HR_ASSIGN(change.op, ParseOp(kDebeziumOps, event[Event::kOp]));
  if (change.op == Op::kNone) return change;
  HR_TRY(SettleOrder(event, change.op, AppendDebeziumOrder(event, order_)));
  if (change.op == Op::kTruncate) return change;

  JsonView before = event[Event::kBefore];
  if (change.op == Op::kDelete) {
    if (!before.has_value()) before = event.whole()["filter"];  // MongoDB, before Debezium 2.
    if (!before.has_value()) {
      return Failed("the delete has no `before`, so its row is unknown")
          .Hint(
              "PostgreSQL needs a replica identity, and MongoDB a `capture.mode` with pre-images");
    }
    HR_ASSIGN(change.before, Decode(before, {}, schema, before_));
    unchanged_.clear();
    return change;
  }
  if (!event[Event::kAfter].has_value()) {
    return Failed("the change has no `after`, so its row is unknown")
        .Hint("MongoDB needs `capture.mode=change_streams_update_full`");
  }
  if (has_key_ && change.op == Op::kUpdate && before.has_value()) {
    HR_ASSIGN(change.before, Decode(before, {}, schema, before_));
    unchanged_.clear();
  }
  HR_ASSIGN(change.after, Decode(event[Event::kAfter], before, schema, after_));
  return change;
}

Result<JsonView> ChangeReader::Decode(JsonView row, JsonView before, JsonView schema,
                                      Drafts& drafts) {
  if (row.is_string()) {
    // MongoDB's documents come as text.
    if (document_.ScanCopy(row.Unescaped().value_or("")) != JsonScanner::Outcome::kValid) {
      return Failed("the document is {}", document_.Explain().message);
    }
    drafts.decoded.clear();
    AppendPlainMongo(JsonView(document_.text()), drafts.decoded);
    row = JsonView(drafts.decoded);
  } else if (row.is_object()) {
    if (placeholders_.MayBeIn(row)) {
      placeholders_.Resolve(row, before, drafts.resolved, unchanged_);
      row = JsonView(drafts.resolved);
    }
    if (schema.is_object()) {
      drafts.decoded.clear();
      const ConnectSchema& declared = RowSchema(schema);
      if (declared.type() && std::ranges::count(row_types_, declared.type()) == 0)
        row_types_.push_back(declared.type());
      HR_TRY(declared.AppendDecoded(row, drafts.decoded));
      row = JsonView(drafts.decoded);
    }
  }
  if (!row.is_object()) return Failed("the row of the change is not an object");
  return row;
}

const ConnectSchema& ChangeReader::RowSchema(JsonView envelope) {
  const auto known = schemas_.find(envelope.text());
  if (known != schemas_.end()) return known->second;
  if (schemas_.size() == kMaxSchemas) schemas_.clear();
  return schemas_.emplace(envelope.text(), ConnectSchema::OfRows(envelope)).first->second;
}

TypePtr ChangeReader::TakeRowType() {
  arrow::FieldVector fields;
  std::set<std::string_view> names;
  for (const TypePtr& type : row_types_) {
    for (const auto& field : type->fields()) {
      if (names.insert(field->name()).second) fields.push_back(field);
    }
  }
  row_types_.clear();
  return fields.empty() ? nullptr : arrow::struct_(fields);
}

Result<Change> ChangeReader::ReadDmsMessage(const Event& event) {
  const JsonView metadata = event[Event::kMetadata];
  Change change;
  if (metadata["record-type"].unquoted() == "control") {
    if (!metadata["operation"].unquoted().starts_with("truncate")) return change;
    change.op = Op::kTruncate;
  } else {
    HR_ASSIGN(change.op, ParseOp(kDmsMessageOps, metadata["operation"]));
    if (!event[Event::kData].is_object()) return Failed("the change has no `data`");
    change.after = event[Event::kData];
    change.before = change.op == Op::kDelete ? change.after : event.whole()[before_field_];
  }
  HR_TRY(SettleOrder(event, change.op, AppendDmsOrder(metadata, order_)));
  return change;
}

Result<Change> ChangeReader::ReadDmsRow(const Event& event) {
  Change change;
  HR_ASSIGN(change.op, ParseOp(kDmsRowOps, event[Event::kFlatOp]));
  // Such rows have no position of their own.
  order_ = kFirstOrder;
  HR_TRY(SettleOrder(event, change.op, /*is_known=*/true));
  std::string& row = after_.decoded = "{";
  std::string& before = before_.decoded = "{";
  for (const auto& [key, value] : event.whole().Members()) {
    if (key == "Op") continue;
    AppendKey(key, row);
    row += value.text();
    if (key.starts_with("BI_")) {
      AppendKey(key.substr(3), before);
      before += value.text();
    }
  }
  change.after = JsonView(row += '}');
  change.before = change.op == Op::kDelete ? change.after : JsonView(before += '}');
  return change;
}

Status ChangeReader::SettleOrder(const Event& event, Op op, bool is_known) {
  if (!order_path_.empty()) {
    order_.clear();
    is_known = AppendOrderOf(Follow(event.whole(), order_path_), order_);
  }
  if (is_known) return {};
  if (op == Op::kSnapshot) {
    order_ = kFirstOrder;
    return {};
  }
  if (!order_path_.empty()) {
    return Failed("the change has no whole number or text at `{}` to order it by", order_path_);
  }
  return Failed("the change has no log position")
      .Hint("set `order` to a field that grows with each change, such as `source.ts_ms`");
}

}  // namespace headrace
