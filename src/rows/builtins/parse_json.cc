#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "formats/json_scanner.h"
#include "formats/utf8.h"
#include "rows/builtins/array_step.h"
#include "rows/builtins/nested.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {.name = "fields",
     .type = OptionType::kTextList,
     .help = "The fields that hold JSON text, which may be dotted paths.",
     .required = true},
    {.name = "schema",
     .type = OptionType::kNested,
     .help =
         "The members of the objects, or a schema file. Without this or `as` they are inferred."},
    {.name = "as",
     .type = OptionType::kText,
     .help = "The type of values that are not objects, such as `list<int64>`."},
});

/// Makes one message of each row's texts, {"path": text, ...}, for the step that types messages.
class ParseJsonWorker final : public ArrayWorker {
 public:
  ParseJsonWorker(const Options& options, std::unique_ptr<StepWorker> to_rows)
      : paths_(options.TextList("fields")),
        place_(options.PlaceOf("fields")),
        to_rows_(std::move(to_rows)) {
    for (const std::string& path : paths_) keys_.push_back(Dump(path) + ':');
  }

 private:
  Status Bind(const arrow::DataType& row) override {
    fields_.clear();
    for (const std::string& path : paths_) {
      HR_ASSIGN(fields_.emplace_back(), FindTextField(row, path, place_));
    }
    return {};
  }

  Result<StructPtr> Apply(const StructPtr& rows, StepOutput& output, const Pulse& pulse) override {
    Records messages;
    HR_ASSIGN(messages.messages, ToMessages(rows, output.failures));
    StepOutput typed;
    HR_TRY(to_rows_->Process(messages, typed, pulse));
    if (!typed.records.rows) return StructPtr();  // It is learning.

    std::vector<uint32_t> sources(messages.size(), kNoRow);
    for (uint32_t i = 0; i < typed.parents.size(); ++i) sources[typed.parents[i]] = i;
    sources.resize(rows->length());
    for (Failure& failure : typed.failures) output.failures.push_back(std::move(failure));
    ArrayPtr result = rows;
    for (size_t i = 0; i < fields_.size(); ++i) {
      ArrayPtr values = typed.records.rows->batch()->GetColumnByName(paths_[i]);
      if (!values) return Failed("parse_json made no column of `{}`", paths_[i]);
      if (fields_[i].key) continue;
      if (values->length() != rows->length()) {
        HR_ASSIGN(values, TakeRows(*values, sources));
      }
      HR_ASSIGN(result, Replace(result, fields_[i].route, values));
    }
    return AsStruct(result);
  }

  /// With no rows there is one message of nulls, so that the types still come back.
  Result<Messages> ToMessages(const StructPtr& rows, std::vector<Failure>& failures) {
    arrow::ArrayVector columns;
    for (const FoundField& field : fields_) {
      HR_ASSIGN(columns.emplace_back(), DescendantOf(rows, field.route));
    }
    Messages messages;
    std::string message;
    for (uint32_t row = 0; row < std::max<int64_t>(rows->length(), 1); ++row) {
      message.clear();
      for (size_t i = 0; i < columns.size(); ++i) {
        const arrow::BinaryArray* texts = AsBytes(*columns[i]);
        const bool is_null = texts == nullptr || row >= texts->length() || texts->IsNull(row);
        std::string_view text = is_null ? "" : Trim(texts->GetView(row));
        if (const Status checked = text.empty() ? Status() : Check(text, *texts); !checked.ok()) {
          failures.push_back({row, Failed("`{}` is {}", paths_[i], checked.error().message)});
          text = "";
        }
        message.append(i == 0 ? "{" : ",").append(keys_[i]).append(text.empty() ? "null" : text);
      }
      HR_TRY(messages.Append(message += '}'));
    }
    return messages;
  }

  /// Each text must be valid by itself, or it could reach outside its member of the message.
  Status Check(std::string_view text, const arrow::Array& texts) {
    if (texts.type_id() == arrow::Type::BINARY && !IsUtf8(text)) return Failed("not UTF-8");
    const JsonScanner::Outcome outcome = scanner_.ScanCopy(text);
    if (outcome == JsonScanner::Outcome::kTooDeep) return Failed("nested too deeply");
    return outcome == JsonScanner::Outcome::kValid ? Status() : scanner_.Explain();
  }

  std::vector<std::string> paths_;
  std::vector<std::string> keys_;
  Place place_;
  std::unique_ptr<StepWorker> to_rows_;
  std::vector<FoundField> fields_;
  JsonScanner scanner_;
};

class ParseJsonStep final : public BuiltinStep {
 public:
  ParseJsonStep(const Options& options, SchemaPtr declared)
      : BuiltinStep("parse_json", kOptions, options),
        to_rows_(NewToRowsStep({.declared = std::move(declared)})) {}

  bool is_serial() const override { return to_rows_->is_serial(); }
  Learner* learner() override { return to_rows_->learner(); }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    HR_ASSIGN(auto to_rows, to_rows_->NewWorker());
    return std::make_unique<ParseJsonWorker>(options(), std::move(to_rows));
  }

 private:
  std::unique_ptr<Step> to_rows_;
};

/// Null if the type is to be inferred.
Result<TypePtr> DeclaredType(const Options& options) {
  if (options.Has("schema") && options.Has("as")) {
    return BadUsage("parse_json takes `schema` or `as`, not both").At(options.PlaceOf("as"));
  }
  if (options.Has("schema")) {
    HR_ASSIGN(const SchemaPtr schema, LoadSchema(options.Nested("schema")));
    return arrow::struct_(schema->fields());
  }
  if (!options.Has("as")) return TypePtr();
  Result<TypePtr> type = ParseType(options.Text("as"));
  if (type.ok()) return type;
  return BadUsage("{}", type.error().message)
      .At(options.PlaceOf("as"))
      .Hint("{}", type.error().hint);
}

Result<std::unique_ptr<Step>> Make(const Options& options) {
  HR_ASSIGN(const TypePtr type, DeclaredType(options));
  const std::vector<std::string> paths = options.TextList("fields");
  const Place& place = options.PlaceOf("fields");
  if (paths.empty()) return BadUsage("`fields` of parse_json is empty").At(place);
  arrow::FieldVector fields;
  for (const std::string& path : paths) {
    if (std::ranges::count(paths, path) > 1)
      return BadUsage("`{}` is listed twice", path).At(place);
    if (type) fields.push_back(arrow::field(path, type));
  }
  return std::make_unique<ParseJsonStep>(options, type ? arrow::schema(fields) : nullptr);
}

}  // namespace

Component<Step> ParseJsonComponent() {
  return {"parse_json", "Replaces JSON text in fields with typed values.", kOptions, Make};
}

}  // namespace headrace
