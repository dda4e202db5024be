// The steps that compute columns: derive, derive_date and add_timestamp.

#include <arrow/api.h>

#include "core/text.h"
#include "hosts/sql/quoting.h"
#include "rows/builtins/nested.h"
#include "rows/sql/query.h"
#include "rows/sql/sql.h"

namespace headrace {
namespace {

constexpr auto kDeriveOptions = std::to_array<Option>({
    {.name = "fields",
     .type = OptionType::kTextMap,
     .help = "Names and SQL expressions. A column of the same name is replaced.",
     .required = true},
});

constexpr auto kDateOptions = std::to_array<Option>({
    {.name = "field",
     .type = OptionType::kText,
     .help = "The time, which may be a dotted path.",
     .required = true},
    {.name = "into", .type = OptionType::kText, .help = "The new column.", .default_value = "date"},
    {.name = "input_format",
     .type = OptionType::kText,
     .help = "`epoch_seconds`, `epoch_millis`, `epoch_micros`, or a pattern such as `%d/%m/%Y` or "
             "`dd/MM/yyyy`. By default a date, a timestamp or ISO 8601."},
    {.name = "output_format",
     .type = OptionType::kText,
     .help = "The same for the result. By default it is a date, in UTC."},
});

constexpr auto kTimestampOptions = std::to_array<Option>({
    {.name = "into",
     .type = OptionType::kText,
     .help = "The new column.",
     .default_value = "processed_at"},
    {.name = "output_format",
     .type = OptionType::kText,
     .help = "As for `derive_date`. By default it is a timestamp."},
});

/// A name that the step chose, not the user, and that must therefore replace no column.
struct DefaultName {
  std::string name;
  Place place;
};

class DeriveWorker final : public StepWorker {
 public:
  DeriveWorker(std::unique_ptr<StepWorker> query, std::optional<DefaultName> default_name)
      : query_(std::move(query)), default_name_(std::move(default_name)) {}

  Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
    if (default_name_) {
      const arrow::StructType row(input.rows->batch()->schema()->fields());
      if (const Status is_new = CheckNewColumn(row, default_name_->name, default_name_->place);
          !is_new.ok()) {
        return Error(is_new.error())
            .Hint("set `into` to another name, or to this one to replace it");
      }
    }
    HR_TRY(query_->Process(input, output, pulse));
    if (!output.records.rows) return {};
    const arrow::RecordBatch& computed = *output.records.rows->batch();
    HR_ASSIGN(const Records kept, Subset(input, output.parents));
    arrow::FieldVector fields = kept.rows->batch()->schema()->fields();
    arrow::ArrayVector columns = kept.rows->batch()->columns();
    for (int i = 0; i < computed.num_columns(); ++i) {
      PutColumn(computed.column_name(i), computed.column(i), fields, columns);
    }
    output.records = ToRecords(arrow::RecordBatch::Make(arrow::schema(std::move(fields)),
                                                        computed.num_rows(), std::move(columns)));
    return {};
  }

 private:
  std::unique_ptr<StepWorker> query_;
  std::optional<DefaultName> default_name_;
};

class DeriveStep final : public Step {
 public:
  DeriveStep(std::string name, std::unique_ptr<sql::Query> query,
             std::optional<DefaultName> default_name)
      : name_(std::move(name)),
        version_(Fingerprint(query->statements().back().text)),
        query_(std::move(query)),
        default_name_(std::move(default_name)) {}

  const std::string& name() const override { return name_; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return Shape::kRows; }
  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<DeriveWorker>(query_->NewWorker(), default_name_);
  }

 private:
  std::string name_;
  std::string version_;
  std::unique_ptr<sql::Query> query_;
  std::optional<DefaultName> default_name_;
};

std::string Item(std::string_view expression, std::string_view name) {
  return sql::Bracketed(expression) + " AS " + sql::QuoteName(name);
}

Result<std::unique_ptr<Step>> NewDerive(std::string name, const std::string& items,
                                        const Place& place,
                                        std::optional<DefaultName> default_name = {}) {
  HR_ASSIGN(auto query, sql::LoadExpressions(fmt::format("SELECT {} FROM src", items), place));
  return std::make_unique<DeriveStep>(std::move(name), std::move(query), std::move(default_name));
}

/// A step that puts `expression` in the column that its option `into` names.
Result<std::unique_ptr<Step>> NewDeriveInto(std::string name, std::string_view expression,
                                            const Options& options, const Place& place) {
  const std::string& into = options.Text("into");
  std::optional<DefaultName> default_name;
  if (!options.Has("into")) default_name = {into, options.PlaceOf("into")};
  return NewDerive(std::move(name), Item(expression, into), place, std::move(default_name));
}

Result<std::unique_ptr<Step>> MakeDerive(const Options& options) {
  std::vector<std::string> items;
  for (const Setting& field : options.Nested("fields").children)
    items.push_back(Item(field.text, field.key));
  if (items.empty()) return BadUsage("`fields` of derive is empty").At(options.PlaceOf("fields"));
  return NewDerive("derive", Join(items, ", "), options.PlaceOf("fields"));
}

Result<std::unique_ptr<Step>> MakeDate(const Options& options) {
  const std::string field = sql::QuotePath(options.Text("field"));
  std::string time = sql::ReadTime(field, options.Text("input_format"));
  if (!options.Has("input_format")) {
    // DuckDB would speak only of a cast that it lacks.
    time = fmt::format(
        "CASE WHEN typeof({0}) IN ('INTEGER', 'BIGINT', 'DOUBLE') AND {0} IS NOT NULL THEN "
        "error('a number needs `input_format`, such as epoch_millis') ELSE {1} END",
        field, time);
  }
  const std::string date = options.Has("output_format")
                               ? sql::FormatTime(time, options.Text("output_format"))
                               : fmt::format("CAST({} AS DATE)", time);
  return NewDeriveInto("derive_date", date, options, options.PlaceOf("field"));
}

Result<std::unique_ptr<Step>> MakeTimestamp(const Options& options) {
  const std::string now =
      options.Has("output_format")
          ? sql::FormatTime(sql::ReadTime("now()", ""), options.Text("output_format"))
          : "now()";
  return NewDeriveInto("add_timestamp", now, options, options.PlaceOf("output_format"));
}

}  // namespace

Component<Step> DeriveComponent() {
  return {"derive", "Adds or replaces columns with SQL expressions.", kDeriveOptions, MakeDerive};
}
Component<Step> DeriveDateComponent() {
  return {"derive_date", "Adds the date of a time.", kDateOptions, MakeDate};
}
Component<Step> AddTimestampComponent() {
  return {"add_timestamp", "Adds the time at which each row was processed.", kTimestampOptions,
          MakeTimestamp};
}

}  // namespace headrace
