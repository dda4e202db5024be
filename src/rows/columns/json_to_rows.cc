#include <arrow/api.h>

#include "rows/columns/json_builder.h"
#include "rows/columns/json_learner.h"
#include "rows/columns/to_rows.h"
#include "rows/columns/type_hints.h"

namespace headrace {
namespace {

Records LinesAsRows(const Messages& lines) {
  Column root(arrow::Field("", arrow::struct_({arrow::field("text", arrow::utf8())})));
  for (size_t row = 0; row < lines.size(); ++row) root.children()[0].AppendBytes(lines[row]);
  SchemaPtr schema;
  return ToRecords(FinishBatch(root, std::ssize(lines), schema));
}

/// `hint`, which may be null, with Messages::types laid over it.
TypePtr WithTypes(const TypePtr& hint, const Json& types) {
  const auto inner = [&](arrow::Type::type id) {
    return hint && hint->id() == id ? hint->fields() : arrow::FieldVector();
  };
  if (types.is_string()) {
    // Code that does sums on a decimal column keeps its scale.
    const Result<TypePtr> type = ParseType(types.get<std::string>());
    const bool is_decimal = hint && hint->id() == arrow::Type::DECIMAL128;
    return type.ok() && !is_decimal ? *type : hint;
  }
  if (types.is_array() && !types.empty()) {
    const arrow::FieldVector item = inner(arrow::Type::LIST);
    const TypePtr type = WithTypes(item.empty() ? nullptr : item[0]->type(), types[0]);
    return type ? arrow::list(type) : hint;
  }
  if (!types.is_object() || (hint && hint->id() == arrow::Type::MAP)) return hint;
  arrow::FieldVector fields = inner(arrow::Type::STRUCT);
  for (const auto& member : types.items()) {
    const auto known = std::ranges::find(fields, member.key(), &arrow::Field::name);
    const TypePtr type =
        WithTypes(known == fields.end() ? nullptr : (*known)->type(), member.value());
    if (type)
      (known == fields.end() ? fields.emplace_back() : *known) = arrow::field(member.key(), type);
  }
  return arrow::struct_(fields);
}

class JsonToRowsStep final : public ToRowsStep {
 public:
  using ToRowsStep::ToRowsStep;

  size_t width() const override {
    return options().declared ? options().declared->num_fields() + 1 : root_.CountColumns();
  }

  std::string Snapshot() const override { return Dump(root_.ToJson()); }

  Status Restore(const std::string& snapshot, bool published) override {
    root_ = {};
    if (snapshot.empty()) return {};
    return Guarded("the stored schema is damaged", [&]() -> Status {
      // Earlier runs may have read CSV.
      if (const Json stored = Json::parse(snapshot); stored.is_object())
        root_ = InferredField::FromJson(stored);
      if (published) std::ranges::for_each(root_.children, &InferredField::Publish);
      return {};
    });
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<Worker>(*this);
  }

 private:
  class Worker final : public StepWorker {
   public:
    explicit Worker(JsonToRowsStep& step)
        : step_(step), learner_(step.options().only), builder_(step.Fields(), step.options()) {}

    Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) override {
      const Messages& messages = input.messages;
      const bool is_lines = messages.are_lines && !step_.options().declared;
      TypePtr hints = HintedRowType(step_.options().earlier);
      if (messages.types) hints = WithTypes(hints, Json::parse(*messages.types, nullptr, false));
      if (step_.mode() == Mode::kLearn) {
        for (size_t row = 0; row < messages.size() && !is_lines; ++row) {
          auto wider = learner_.Learn(step_.root_, messages[row], hints);
          if (wider.ok()) step_.root_.Update(std::move(*wider));
        }
        return {};
      }
      if (is_lines) {
        PassAll(LinesAsRows(messages), output);
        return {};
      }
      output.parents.reserve(messages.size());
      for (uint32_t row = 0; row < messages.size(); ++row) {
        if (const Status added = builder_.Append(messages[row]); added.ok()) {
          output.parents.push_back(row);
        } else {
          Error error = Explain(messages[row], hints, added.error());
          if (error.kind == Error::Kind::kDrift) return error;
          output.failures.push_back({row, std::move(error)});
        }
      }
      output.done = messages.size();
      output.records = ToRecords(builder_.Finish());
      return {};
    }

   private:
    /// Why a record that the columns refused is a dead letter, or else that the schema has drifted.
    Error Explain(std::string_view message, const TypePtr& hints, const Error& refusal) {
      if (step_.options().declared) return refusal;
      const auto wider = learner_.Learn(step_.root_, message, hints);
      if (!wider.ok()) return wider.error();
      if (wider->empty()) return refusal;
      if (step_.mode() == Mode::kProvisional) return Drift();
      return Failed("the record does not fit the schema that was inferred from the same input")
          .Hint(
              "if a step gives other fields or types each time that it runs, declare its "
              "`columns`");
    }

    JsonToRowsStep& step_;
    JsonLearner learner_;
    JsonBuilder builder_;
  };

  arrow::FieldVector Fields() const {
    if (options().declared) return options().declared->fields();
    arrow::FieldVector fields;
    for (const InferredField& child : root_.children)
      fields.push_back(child.Field(mode() == Mode::kProvisional));
    return fields;
  }

  InferredField root_;
};

}  // namespace

Status AppendJsonText(std::string_view text, Column& column) {
  static const ToRowsOptions kDeclared{.declared = arrow::schema(arrow::FieldVector())};
  thread_local JsonBuilder builder({}, kDeclared);
  Messages wrapped;
  HR_TRY(wrapped.Append(fmt::format("{{\"\":{}}}", text)));
  return builder.AppendTo(wrapped[0], column).ok()
             ? Status()
             : Mismatch(column.name(), *column.type(), "string", text);
}

std::unique_ptr<Step> NewJsonToRowsStep(ToRowsOptions options) {
  return std::make_unique<JsonToRowsStep>(std::move(options));
}

std::unique_ptr<Step> NewToRowsStep(ToRowsOptions options) {
  for (std::string& name : options.only) name = Lowercase(name);
  return (options.from == Shape::kCsv ? NewCsvToRowsStep : NewJsonToRowsStep)(std::move(options));
}

}  // namespace headrace
