// The steps that let some records through unchanged: filter, validate, and a sink's `when`.

#include <arrow/api.h>

#include "core/earlier_steps.h"
#include "core/text.h"
#include "hosts/sql/quoting.h"
#include "rows/builtins/cdc/columns.h"
#include "rows/columns/columns.h"
#include "rows/sql/query.h"
#include "rows/sql/sql.h"

namespace headrace {
namespace {

constexpr auto kFilterOptions = std::to_array<Option>({
    {.name = "where",
     .type = OptionType::kText,
     .help = "A SQL condition. Records for which it is false or null are dropped.",
     .required = true},
});

constexpr auto kValidateOptions = std::to_array<Option>({
    {.name = "schema",
     .type = OptionType::kNested,
     .help = "Columns, or a schema file, that each record must fit."},
    {.name = "require",
     .type = OptionType::kNested,
     .help = "A SQL condition, or a list of them, that must be true."},
    {.name = "timestamp", .type = OptionType::kText, .help = "A field that must hold a time."},
    {.name = "format",
     .type = OptionType::kText,
     .help = "How `timestamp` is written, as for `derive_date`."},
    {.name = "max_age",
     .type = OptionType::kDuration,
     .help = "How far in the past `timestamp` may be."},
    {.name = "max_ahead",
     .type = OptionType::kDuration,
     .help = "How far in the future `timestamp` may be."},
});

struct Sieve {
  std::string name;
  /// A condition or, if it `validates`, a text that says why a row fails, or null. May be empty.
  std::string expression;
  Place place;
  bool validates = false;
  SchemaPtr schema{};

  std::string Select() const {
    return validates ? fmt::format("SELECT {} FROM src", expression)
                     : fmt::format("SELECT true FROM src WHERE {}", expression);
  }

  /// A delete often has only its key, and to stop it would leave its row in the table for good.
  /// An expression that names one of cdc's columns is taken to have deletes in mind.
  bool ExemptDeletes() {
    const auto is_of_cdc = [](const std::string& name) { return name.starts_with(kCdcPrefix); };
    if (expression.empty() || std::ranges::any_of(sql::NamesIn(expression), is_of_cdc))
      return false;
    expression = fmt::format("CASE WHEN {} THEN {} ELSE {} END", kCdcDeleted,
                             validates ? "NULL" : "true", expression);
    return true;
  }
};

/// The user declares a table's own columns. Unlike rows, messages may lack a declared one.
SchemaPtr WithCdcColumns(const arrow::Schema& schema, Shape shape) {
  arrow::FieldVector fields = schema.fields();
  const auto add = [&](std::string_view name, const TypePtr& type) {
    if (schema.GetFieldIndex(name) < 0) fields.push_back(arrow::field(std::string(name), type));
  };
  add(kCdcOp, arrow::utf8());
  add(kCdcOrder, arrow::utf8());
  add(kCdcDeleted, arrow::boolean());
  if (shape == Shape::kMessages) add(kCdcUnchanged, arrow::list(arrow::utf8()));
  return arrow::schema(std::move(fields));
}

/// Takes records through `workers` only to learn which of them pass.
class SieveWorker final : public StepWorker {
 public:
  SieveWorker(std::vector<std::unique_ptr<StepWorker>> workers, bool gives_reasons)
      : workers_(std::move(workers)), gives_reasons_(gives_reasons) {}

  Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
    StepOutput passing;
    PassAll(input, passing);
    for (const auto& worker : workers_) {
      if (passing.parents.empty() && &worker != &workers_.front() && !passing.records.rows) break;
      StepOutput next;
      HR_TRY(worker->Process(passing.records, next, pulse));
      for (Failure& failure : next.failures)
        output.failures.push_back({passing.parents[failure.row], std::move(failure.error)});
      for (uint32_t& parent : next.parents) parent = passing.parents[parent];
      passing = std::move(next);
    }
    for (int64_t i = 0; i < std::ssize(passing.parents); ++i) {
      const auto* reasons =
          gives_reasons_ ? passing.records.rows->batch()->column_data(0).get() : nullptr;
      if (reasons == nullptr || reasons->IsNull(i)) {
        output.parents.push_back(passing.parents[i]);
      } else {
        output.failures.push_back(
            {passing.parents[i], Failed("{}", arrow::StringArray(reasons->Copy()).GetView(i))});
      }
    }
    std::ranges::sort(output.failures, {}, &Failure::row);
    output.done = input.size();
    HR_ASSIGN(output.records, Subset(input, output.parents));
    return {};
  }

 private:
  std::vector<std::unique_ptr<StepWorker>> workers_;
  bool gives_reasons_;
};

class SieveStep final : public Step, public Follower {
 public:
  explicit SieveStep(Sieve sieve)
      : sieve_(std::move(sieve)),
        version_(
            Fingerprint(sieve_.Select() + (sieve_.schema ? FormatSchema(*sieve_.schema) : ""))) {}

  Status Load() {
    if (sieve_.expression.empty()) return {};
    HR_ASSIGN(query_, sql::LoadExpressions(sieve_.Select(), sieve_.place));
    return {};
  }

  const std::string& name() const override { return sieve_.name; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return shape_; }
  bool is_serial() const override { return typing_ && typing_->is_serial(); }
  Learner* learner() override { return typing_ ? typing_->learner() : nullptr; }

  /// Messages stay messages, and only the fields that the query names become columns.
  void Expect(Shape shape) override {
    shape_ = shape == Shape::kMessages ? shape : Shape::kRows;
    if (shape_ == Shape::kMessages) {
      typing_ = NewToRowsStep(
          {.declared = sieve_.schema,
           .only = sieve_.schema ? std::vector<std::string>() : sql::NamesIn(sieve_.expression),
           .earlier = earlier_});
    } else if (sieve_.schema) {
      typing_ = NewDeclaredColumnsStep(sieve_.schema, "the rows", sieve_.place);
    }
  }

  Status Follow(const EarlierSteps& earlier) override {
    earlier_ = earlier;
    const bool gets_deletes = std::ranges::any_of(earlier, [](const Step* step) {
      return std::ranges::count(step->columns_for_sink(), kCdcDeleted) > 0;
    });
    if (gets_deletes && sieve_.ExemptDeletes()) HR_TRY(Load());
    if (gets_deletes && sieve_.schema) sieve_.schema = WithCdcColumns(*sieve_.schema, shape_);
    Expect(shape_);
    return {};
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    std::vector<std::unique_ptr<StepWorker>> workers;
    if (typing_) {
      HR_ASSIGN(workers.emplace_back(), typing_->NewWorker());
    }
    if (query_) workers.push_back(query_->NewWorker());
    return std::make_unique<SieveWorker>(std::move(workers), sieve_.validates && query_);
  }

 private:
  Sieve sieve_;
  std::string version_;
  std::unique_ptr<sql::Query> query_;
  Shape shape_ = Shape::kRows;
  EarlierSteps earlier_;
  std::unique_ptr<Step> typing_;
};

Result<std::unique_ptr<Step>> NewSieve(Sieve sieve) {
  auto step = std::make_unique<SieveStep>(std::move(sieve));
  HR_TRY(step->Load());
  return step;
}

Result<std::unique_ptr<Step>> NewFilter(std::string name, const Setting& condition) {
  if (condition.form != Setting::Form::kText)
    return BadUsage("`{}` must be a SQL condition", condition.key).At(condition.place);
  return NewSieve({std::move(name), sql::Bracketed(condition.text), condition.place});
}

Result<std::unique_ptr<Step>> MakeValidate(const Options& options) {
  std::string cases;
  const auto add = [&](const std::string& condition, const std::string& reason) {
    cases += fmt::format(" WHEN {} IS NOT TRUE THEN {}", sql::Bracketed(condition),
                         sql::QuoteText(reason));
  };
  const Setting& required = options.Nested("require");
  const bool is_one = options.Has("require") && required.form == Setting::Form::kText;
  for (const Setting& condition : is_one ? std::vector{required} : required.children) {
    if (condition.text.empty())
      return BadUsage("`require` must be a SQL condition, or a list of them").At(condition.place);
    add(condition.text, fmt::format("the record does not meet `{}`", condition.text));
  }
  const std::string& field = options.Text("timestamp");
  const std::string time =
      "TRY(" + sql::ReadTime(sql::QuotePath(field), options.Text("format")) + ")";
  if (field.empty() && options.Has("format"))
    return BadUsage("`format` needs `timestamp`").At(options.PlaceOf("format"));
  if (!field.empty()) add(time + " IS NOT NULL", fmt::format("`{}` does not hold a time", field));
  for (const auto& [option, sign, side] :
       {std::tuple{"max_age", -1, "past"}, {"max_ahead", 1, "future"}}) {
    if (!options.Has(option)) continue;
    if (field.empty())
      return BadUsage("`{}` needs `timestamp`", option).At(options.PlaceOf(option));
    add(fmt::format("{} * (epoch_ms({}) - epoch_ms(now())) <= {}", sign, time,
                    options.Duration(option).count()),
        fmt::format("`{}` is more than {} in the {}", field, options.Text(option), side));
  }
  Sieve sieve{"validate", cases.empty() ? "" : fmt::format("CASE{} END", cases),
              options.PlaceOf("require"), true};
  if (options.Has("schema")) {
    HR_ASSIGN(sieve.schema, LoadSchema(options.Nested("schema")));
  } else if (cases.empty()) {
    return BadUsage("validate needs `schema`, `require` or `timestamp`").At(sieve.place);
  }
  return NewSieve(std::move(sieve));
}

}  // namespace

Component<Step> FilterComponent() {
  return {"filter", "Keeps the records that meet a condition.", kFilterOptions,
          [](const Options& options) { return NewFilter("filter", options.Nested("where")); }};
}

Component<Step> ValidateComponent() {
  return {"validate", "Makes dead letters of the records that fail a check.", kValidateOptions,
          MakeValidate};
}

Result<std::unique_ptr<Step>> NewConditionStep(const Setting& when, Shape shape) {
  HR_ASSIGN(auto step, NewFilter("when " + when.text, when));
  step->Expect(shape);
  return step;
}

}  // namespace headrace
