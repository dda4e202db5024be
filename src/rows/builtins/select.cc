#include <arrow/api.h>

#include <ranges>
#include <set>

#include "core/text.h"
#include "rows/builtins/array_step.h"
#include "rows/builtins/cdc/columns.h"
#include "rows/builtins/nested.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {.name = "keep",
     .type = OptionType::kTextList,
     .help = "Only these columns, in this order. A dotted path makes a column of a nested field."},
    {.name = "drop",
     .type = OptionType::kTextList,
     .help = "Then removes these columns or nested fields."},
    {.name = "rename",
     .type = OptionType::kTextMap,
     .help = "Then renames columns, as `old: new`."},
    {.name = "cast",
     .type = OptionType::kNested,
     .help = "Then changes types, as `column: type`. A value that does not fit exactly is a dead "
             "letter."},
});

class SelectWorker final : public ArrayWorker {
 public:
  SelectWorker(const Options& options, SchemaPtr casts)
      : options_(options), casts_(std::move(casts)) {}

 private:
  Status Bind(const arrow::DataType& /*row*/) override {
    cast_.reset();
    return {};
  }

  Result<StructPtr> Apply(const StructPtr& rows, StepOutput& output, const Pulse& pulse) override {
    HR_ASSIGN(StructPtr result, options_.Has("keep") ? Keep(rows) : rows);
    HR_ASSIGN(result, Drop(result));
    HR_ASSIGN(const arrow::FieldVector fields, Renamed(*result->type()));
    HR_ASSIGN(result, RenameUnchanged(result, fields));
    if (!casts_)
      return std::make_shared<arrow::StructArray>(arrow::struct_(fields), rows->length(),
                                                  result->fields());
    if (!cast_) HR_TRY(PlanCasts(fields));
    StepOutput cast;
    HR_TRY(cast_->Process(ToRecords(arrow::RecordBatch::Make(arrow::schema(fields), rows->length(),
                                                             result->fields())),
                          cast, pulse));
    output.parents = std::move(cast.parents);
    output.failures = std::move(cast.failures);
    return FromArrow(cast.records.rows->batch()->ToStructArray());
  }

  Result<StructPtr> Keep(const StructPtr& rows) const {
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    for (const std::string& path : options_.TextList("keep")) {
      HR_ASSIGN(const FoundField found, FindField(*rows->type(), path, options_.PlaceOf("keep")));
      HR_ASSIGN(columns.emplace_back(), DescendantOf(rows, found.route));
      fields.push_back(arrow::field(found.key ? path : found.path, found.type));
    }
    // Only some inputs have this column, so it cannot be listed, and without it a sink would take
    // the values that a change lacks for nulls.
    const std::string name(kCdcUnchanged);
    const arrow::StructType kept(fields);
    const ArrayPtr unchanged = rows->GetFieldByName(name);
    if (unchanged && !kept.GetFieldByName(name) && kept.GetFieldByName(std::string(kCdcOp))) {
      fields.push_back(arrow::field(name, unchanged->type()));
      columns.push_back(unchanged);
    }
    return std::make_shared<arrow::StructArray>(arrow::struct_(fields), rows->length(), columns);
  }

  Result<StructPtr> Drop(ArrayPtr rows) const {
    const Place& place = options_.PlaceOf("drop");
    for (const std::string& path : options_.TextList("drop")) {
      HR_ASSIGN(const std::vector<FoundField> found, FindFields(*rows->type(), path, place));
      // From the last, so that the routes of the others still hold.
      for (const FoundField& field : std::views::reverse(found)) {
        if (field.key && field.type->id() == arrow::Type::MAP)
          return BadUsage("`{}` is a key of a map, which only a sql step can drop", path).At(place);
        if (field.key) continue;
        HR_ASSIGN(rows, Replace(rows, field.route, nullptr));
        if (!rows) return BadUsage("select would drop every column").At(place);
      }
    }
    return AsStruct(rows);
  }

  Result<arrow::FieldVector> Renamed(const arrow::DataType& row) const {
    arrow::FieldVector fields = row.fields();
    for (const Setting& change : options_.Nested("rename").children) {
      HR_ASSIGN(const int index, FindColumn(row, change.key, change.place));
      fields[index] = fields[index]->WithName(change.text);
    }
    std::set<std::string> names;
    for (const auto& field : fields) {
      if (!names.insert(field->name()).second)
        return BadUsage("select would make two columns called `{}`", field->name())
            .At(options_.PlaceOf("rename"));
    }
    return fields;
  }

  /// Has cdc's list of the columns that a change lacks follow their new names.
  Result<StructPtr> RenameUnchanged(const StructPtr& rows,
                                    const arrow::FieldVector& renamed) const {
    const arrow::StructType& row = *rows->struct_type();
    const int index = row.GetFieldIndex(std::string(kCdcUnchanged));
    if (index < 0 || !options_.Has("rename") || row.field(index)->type()->id() != arrow::Type::LIST)
      return rows;
    const std::array route{index, 0};
    HR_ASSIGN(const ArrayPtr items, DescendantOf(rows, route));
    const arrow::BinaryArray* names = AsBytes(*items);
    if (names == nullptr) return rows;
    arrow::StringBuilder builder;
    for (int64_t i = 0; i < names->length(); ++i) {
      const std::string name = names->GetString(i);
      const int column = row.GetFieldIndex(name);
      HR_TRY(FromArrow(builder.Append(column < 0 ? name : renamed[column]->name())));
    }
    HR_ASSIGN(const ArrayPtr new_names, FromArrow(builder.Finish()));
    HR_ASSIGN(const ArrayPtr result, Replace(rows, route, new_names));
    return AsStruct(result);
  }

  Status PlanCasts(arrow::FieldVector fields) {
    const Place& place = options_.PlaceOf("cast");
    for (const auto& wanted : casts_->fields()) {
      HR_ASSIGN(const int index, FindColumn(arrow::StructType(fields), wanted->name(), place));
      fields[index] = wanted->WithName(fields[index]->name());
    }
    cast_step_ = NewDeclaredColumnsStep(arrow::schema(fields), "select", place);
    HR_ASSIGN(cast_, cast_step_->NewWorker());
    return {};
  }

  static Result<int> FindColumn(const arrow::DataType& row, const std::string& name,
                                const Place& place) {
    HR_ASSIGN(const FoundField found, FindField(row, name, place));
    if (found.route.size() == 1 && !found.key) return found.route[0];
    return BadUsage("`{}` is a nested field, not a column", name)
        .At(place)
        .Hint("`keep` or `flatten` makes a column of it");
  }

  const Options& options_;
  SchemaPtr casts_;
  std::unique_ptr<Step> cast_step_;
  std::unique_ptr<StepWorker> cast_;
};

class SelectStep final : public BuiltinStep {
 public:
  SelectStep(const Options& options, SchemaPtr casts)
      : BuiltinStep("select", kOptions, options), casts_(std::move(casts)) {}

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<SelectWorker>(options(), casts_);
  }

 private:
  SchemaPtr casts_;
};

Result<std::unique_ptr<Step>> Make(const Options& options) {
  SchemaPtr casts;
  if (options.Has("cast")) {
    HR_ASSIGN(casts, LoadSchema(options.Nested("cast")));
  }
  return std::make_unique<SelectStep>(options, std::move(casts));
}

}  // namespace

Component<Step> SelectComponent() {
  return {"select", "Keeps, drops, renames and casts columns.", kOptions, Make};
}

}  // namespace headrace
