#include <arrow/array.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <set>

#include "core/log.h"
#include "core/text.h"
#include "rows/builtins/array_step.h"
#include "rows/builtins/nested.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {.name = "separator",
     .type = OptionType::kText,
     .help = "What joins the names of a path.",
     .default_value = "_"},
    {.name = "field",
     .type = OptionType::kText,
     .help = "Flattens only this struct, which may be a dotted path."},
});

/// A struct without fields stays, since nothing else would stand for it.
bool Expands(const arrow::DataType& type) {
  return type.id() == arrow::Type::STRUCT && type.num_fields() > 0;
}

Status AppendLeaves(const ArrayPtr& array, arrow::ArrayVector& leaves) {
  if (!Expands(*array->type())) {
    leaves.push_back(array);
    return {};
  }
  for (int i = 0; i < array->num_fields(); ++i) {
    HR_ASSIGN(const ArrayPtr child, ChildOf(array, i));
    HR_TRY(AppendLeaves(child, leaves));
  }
  return {};
}

/// Every worker and every rehearsal meets the same collisions.
void LogOnce(const std::string& line) {
  static std::mutex mutex;
  static std::set<std::string> logged;
  const std::scoped_lock lock(mutex);
  if (logged.insert(line).second) LogLine(line);
}

class FlattenWorker final : public ArrayWorker {
 public:
  explicit FlattenWorker(const Options& options) : options_(options) {}

 private:
  using Path = std::vector<std::string_view>;

  Status Bind(const arrow::DataType& row) override {
    route_.clear();
    if (options_.Has("field")) {
      const Place& place = options_.PlaceOf("field");
      HR_ASSIGN(const FoundField field, FindField(row, options_.Text("field"), place));
      if (field.type->id() != arrow::Type::STRUCT && field.type->id() != arrow::Type::NA) {
        return BadUsage("`{}` is {}, not a struct", field.path, TypeName(*field.type)).At(place);
      }
      route_ = field.route;
    }
    std::vector<Path> paths;
    for (int i = 0; i < row.num_fields(); ++i) {
      const arrow::Field* field = row.field(i).get();
      if (route_.empty()) {
        AppendPaths(*field, {}, paths);
      } else if (i != route_.front()) {
        paths.push_back({field->name()});
      } else {
        Path parents;
        bool has_rest = false;
        for (const int index : Route(route_).subspan(1)) {
          parents.push_back(field->name());
          has_rest = has_rest || field->type()->num_fields() > 1;
          field = field->type()->field(index).get();
        }
        if (has_rest) paths.push_back({parents.front()});
        AppendPaths(*field, parents, paths);
      }
    }
    ChooseNames(paths);
    return {};
  }

  static void AppendPaths(const arrow::Field& field, Path path, std::vector<Path>& paths) {
    path.push_back(field.name());
    if (!Expands(*field.type())) {
      paths.push_back(std::move(path));
      return;
    }
    for (const auto& child : field.type()->fields()) AppendPaths(*child, path, paths);
  }

  /// Of names that are equal in any letter case, the least nested keeps it and the rest are
  /// numbered.
  void ChooseNames(const std::vector<Path>& paths) {
    names_.clear();
    for (const Path& path : paths) names_.push_back(Join(path, options_.Text("separator")));
    std::vector<size_t> by_depth(paths.size());
    std::iota(by_depth.begin(), by_depth.end(), 0);
    std::ranges::stable_sort(by_depth, {}, [&](size_t i) { return paths[i].size(); });
    std::set<std::string> taken;
    std::vector<size_t> colliding;
    for (const size_t i : by_depth) {
      if (!taken.insert(Lowercase(names_[i])).second) colliding.push_back(i);
    }
    for (const size_t i : colliding) {
      const std::string wanted = names_[i];
      for (int number = 2; !taken.insert(Lowercase(names_[i])).second; ++number) {
        names_[i] = fmt::format("{}_{}", wanted, number);
      }
      LogOnce(fmt::format("flatten: `{}` becomes `{}`, since the name `{}` is taken",
                          Join(paths[i], "."), names_[i], wanted));
    }
  }

  Result<StructPtr> Apply(const StructPtr& rows, StepOutput& /*output*/,
                          const Pulse& /*pulse*/) override {
    arrow::ArrayVector columns;
    for (int i = 0; i < rows->num_fields(); ++i) {
      const ArrayPtr& column = rows->field(i);
      if (route_.empty()) {
        HR_TRY(AppendLeaves(column, columns));
      } else if (i != route_.front()) {
        columns.push_back(column);
      } else {
        const Route inside = Route(route_).subspan(1);
        HR_ASSIGN(const ArrayPtr rest, Replace(column, inside, nullptr));
        if (rest) columns.push_back(rest);
        HR_ASSIGN(const ArrayPtr chosen, DescendantOf(column, inside));
        HR_TRY(AppendLeaves(chosen, columns));
      }
    }
    arrow::FieldVector fields;
    for (size_t i = 0; i < columns.size(); ++i) {
      fields.push_back(arrow::field(names_[i], columns[i]->type()));
    }
    return std::make_shared<arrow::StructArray>(arrow::struct_(fields), rows->length(), columns);
  }

  const Options& options_;
  /// Empty for the whole row.
  std::vector<int> route_;
  std::vector<std::string> names_;
};

Result<std::unique_ptr<Step>> Make(const Options& options) {
  return std::make_unique<PlainStep<FlattenWorker>>("flatten", kOptions, options);
}

}  // namespace

Component<Step> FlattenComponent() {
  return {"flatten", "Makes a column of each field inside a struct: `a.b.c` becomes `a_b_c`.",
          kOptions, Make};
}

}  // namespace headrace
