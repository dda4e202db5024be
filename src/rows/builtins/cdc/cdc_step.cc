#include <algorithm>

#include "core/json.h"
#include "rows/builtins/array_step.h"
#include "rows/builtins/cdc/change_reader.h"
#include "rows/builtins/cdc/columns.h"
#include "rows/columns/type_hints.h"

namespace headrace {
namespace {

using Op = Change::Op;

constexpr auto kOptions = std::to_array<Option>({
    {.name = "format",
     .type = OptionType::kChoice,
     .help = "Whose events these are. With `dms`, a row without `Op` is part of a full load.",
     .default_value = "auto",
     .choices = "auto|debezium|dms"},
    {.name = "key",
     .type = OptionType::kTextList,
     .help = "The columns that identify a row. An update of them becomes a delete and an insert."},
    {.name = "order",
     .type = OptionType::kText,
     .help = "A field of the event to order changes by, in place of the log position."},
    {.name = "placeholder",
     .type = OptionType::kText,
     .help = "Debezium's `unavailable.value.placeholder`.",
     .default_value = kDefaultPlaceholder},
    {.name = "before_image",
     .type = OptionType::kText,
     .help = "The `FieldName` in DMS's `BeforeImageSettings`.",
     .default_value = "before-image"},
});

/// A batch stays on one thread through all the steps. Were this shared, a lane that ran ahead could
/// change the types that are inferred.
thread_local TypePtr batch_row_type;

std::string_view NameOf(Op op) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"", "snapshot", "insert", "update", "delete", "truncate"});
  return kNames[static_cast<size_t>(op)];
}

class CdcWorker final : public StepWorker {
 public:
  explicit CdcWorker(const Options& options) : reader_(options) {
    for (const std::string& column : options.TextList("key")) {
      key_.emplace_back(JsonView(Dump(column)).unquoted());
    }
  }

  Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) override {
    for (uint32_t row = 0; row < input.messages.size(); ++row) {
      const Result<Change> change = reader_.Read(input.messages[row]);
      if (const Status usable = change.ok() ? Check(*change) : change.status(); !usable.ok()) {
        output.failures.push_back({row, usable.error()});
        continue;
      }
      HR_TRY(Emit(*change, output.records.messages));
      output.parents.resize(output.records.messages.size(), row);
    }
    output.done = input.messages.size();
    batch_row_type = reader_.TakeRowType();
    return {};
  }

 private:
  Status Check(const Change& change) const {
    if (change.op == Op::kNone || change.op == Op::kTruncate) return {};
    const JsonView row = change.op == Op::kDelete ? change.before : change.after;
    for (const std::string& column : key_) {
      if (!row[column].has_value())
        return Failed("the change has no value for the key `{}`", column);
    }
    if (row.text().find(kCdcPrefix) == std::string_view::npos) return {};
    for (const JsonView::Member& member : row.Members()) {
      if (!member.key.starts_with(kCdcPrefix)) continue;
      return Failed("the row has a column `{}`, and such names are the cdc step's own", member.key);
    }
    return {};
  }

  Status Emit(const Change& change, Messages& out) {
    if (change.op == Op::kNone) return {};
    if (change.op == Op::kTruncate) return Append(NullKey(), change.op, out);
    if (change.op == Op::kDelete) return Append(change.before, change.op, out);
    if (change.op != Op::kUpdate || !ChangesKey(change))
      return Append(change.after, change.op, out);
    HR_TRY(Append(OldKey(change), Op::kDelete, out));
    return Append(change.after, Op::kInsert, out);
  }

  bool ChangesKey(const Change& change) const {
    return std::ranges::any_of(key_, [&](const std::string& column) {
      const JsonView old = change.before[column];
      return old.has_value() && old.text() != change.after[column].text();
    });
  }

  /// So that the key's columns exist even if a truncate is all that there is.
  JsonView NullKey() {
    old_row_ = "{";
    for (const std::string& column : key_) {
      AppendKey(column, old_row_);
      old_row_ += "null";
    }
    return JsonView(old_row_ += '}');
  }

  /// The old row, which can lack the parts of the key that stayed, with those filled in.
  JsonView OldKey(const Change& change) {
    old_row_ = "{";
    for (const auto& [column, value] : change.after.Members()) {
      const JsonView old = change.before[column];
      const bool is_filled = !old.has_value() && std::ranges::count(key_, column) > 0;
      if (!old.exists() && !is_filled) continue;
      AppendKey(column, old_row_);
      old_row_ += (is_filled ? value : old).text();
    }
    return JsonView(old_row_ += '}');
  }

  Status Append(JsonView row, Op op, Messages& out) {
    const bool is_deleted = op == Op::kDelete || op == Op::kTruncate;
    text_.assign(row.text(), 0, row.text().size() - 1);
    AppendKey(kCdcOp, text_);
    text_.append("\"").append(NameOf(op)).append("\"");
    AppendKey(kCdcOrder, text_);
    text_.append("\"").append(reader_.order()).append("\"");
    AppendKey(kCdcDeleted, text_);
    text_ += is_deleted ? "true" : "false";
    if (!is_deleted && !reader_.unchanged().empty()) {
      AppendKey(kCdcUnchanged, text_);
      text_.append("[").append(reader_.unchanged()).append("]");
    }
    HR_TRY(out.Append(text_ += '}'));
    out.slices.back().is_json = true;
    return {};
  }

  ChangeReader reader_;
  /// Escaped as in JSON.
  std::vector<std::string> key_;
  std::string old_row_;
  std::string text_;
};

/// It takes and gives messages, so that no columns are built for envelopes and old rows.
class CdcStep final : public BuiltinStep, public TypeHints {
 public:
  explicit CdcStep(const Options& options) : BuiltinStep("cdc", kOptions, options) {}

  Shape input_shape() const override { return Shape::kMessages; }

  TypePtr RowType() const override { return batch_row_type; }

  std::vector<std::string> columns_for_sink() const override {
    std::vector<std::string> columns = options().TextList("key");
    for (const std::string_view own : {kCdcOp, kCdcOrder, kCdcDeleted}) columns.emplace_back(own);
    return columns;
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<CdcWorker>(options());
  }
};

Result<std::unique_ptr<Step>> Make(const Options& options) {
  return std::make_unique<CdcStep>(options);
}

}  // namespace

Component<Step> CdcComponent() {
  return {"cdc", "Turns the change events of Debezium or AWS DMS into rows.", kOptions, Make};
}

}  // namespace headrace
