#include <arrow/array.h>

#include "rows/builtins/array_step.h"
#include "rows/builtins/nested.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {.name = "field",
     .type = OptionType::kText,
     .help = "The list or map, which may be a dotted path.",
     .required = true},
    {.name = "position",
     .type = OptionType::kText,
     .help = "Adds a column of this name with each element's position, from 0."},
    {.name = "keep_empty",
     .type = OptionType::kBoolean,
     .help = "Whether a row with an empty or null list stays, with a null element.",
     .default_value = "true"},
});

class ExplodeWorker final : public ArrayWorker {
 public:
  explicit ExplodeWorker(const Options& options) : options_(options) {}

 private:
  Status Bind(const arrow::DataType& row) override {
    const Place& place = options_.PlaceOf("field");
    HR_ASSIGN(field_, FindField(row, options_.Text("field"), place));
    const arrow::Type::type id = field_.type->id();
    if (id != arrow::Type::LIST && id != arrow::Type::MAP && id != arrow::Type::NA) {
      return BadUsage("`{}` is {}, not a list or a map", field_.path, TypeName(*field_.type))
          .At(place)
          .Hint("parse_json makes a list from JSON text");
    }
    if (!options_.Has("position")) return {};
    return CheckNewColumn(row, options_.Text("position"), options_.PlaceOf("position"));
  }

  Result<StructPtr> Apply(const StructPtr& rows, StepOutput& output,
                          const Pulse& /*pulse*/) override {
    HR_ASSIGN(const ArrayPtr lists, DescendantOf(rows, field_.route));
    const auto* list = dynamic_cast<const arrow::ListArray*>(lists.get());
    const bool keep_empty = options_.Boolean("keep_empty");
    std::vector<uint32_t> sources;
    std::vector<uint32_t> positions;
    output.parents.clear();
    const auto add = [&](uint32_t row, uint32_t source, uint32_t position) {
      output.parents.push_back(row);
      sources.push_back(source);
      positions.push_back(position);
    };
    for (uint32_t row = 0; row < rows->length(); ++row) {
      const int32_t count = list != nullptr && list->IsValid(row) ? list->value_length(row) : 0;
      for (int32_t i = 0; i < count; ++i) add(row, list->value_offset(row) + i, i);
      if (count == 0 && keep_empty) add(row, kNoRow, kNoRow);
    }

    HR_ASSIGN(const ArrayPtr elements, TakeRows(list ? *list->values() : *lists, sources));
    // The lists go first, or each would be copied once for every element.
    const auto nulls = std::make_shared<arrow::NullArray>(rows->length());
    HR_ASSIGN(ArrayPtr result, Replace(rows, field_.route, nulls));
    HR_ASSIGN(result, TakeRows(*result, output.parents));
    HR_ASSIGN(result, Replace(result, field_.route, elements));
    if (!options_.Has("position")) return AsStruct(result);
    HR_ASSIGN(const ArrayPtr numbers, ToArray(positions));
    return WithColumn(*AsStruct(result), options_.Text("position"), numbers);
  }

  const Options& options_;
  FoundField field_;
};

Result<std::unique_ptr<Step>> Make(const Options& options) {
  return std::make_unique<PlainStep<ExplodeWorker>>("explode", kOptions, options);
}

}  // namespace

Component<Step> ExplodeComponent() {
  return {"explode", "Makes a row of each element of a list or map.", kOptions, Make};
}

}  // namespace headrace
