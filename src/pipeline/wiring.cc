#include "pipeline/wiring.h"

#include "core/rows_module.h"

namespace headrace {

Wiring::End Wiring::Attach(const End& from, std::unique_ptr<Step> step) {
  End end{pipeline_.steps.size() + 1, step->output_shape(),
          step->has_steady_schema() ? "" : step->name()};
  pipeline_.steps.push_back(std::move(step));
  pipeline_.inputs.push_back(from.node);
  return end;
}

EarlierSteps Wiring::StepsUpTo(const End& end) const {
  EarlierSteps steps;
  for (size_t node = end.node; node > 0; node = pipeline_.inputs[node - 1]) {
    steps.push_back(pipeline_.steps[node - 1].get());
  }
  return steps;
}

Status Wiring::Introduce(Step& step, const End& from) const {
  auto* follower = dynamic_cast<Follower*>(&step);
  return follower == nullptr ? Status() : follower->Follow(StepsUpTo(from));
}

Result<Wiring::End> Wiring::Convert(End from, Shape shape) {
  if (shape == Shape::kRows && !from.unsteady_step.empty()) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    if (!steadied_.contains(from.node))
      steadied_[from.node] = Attach(from, module->NewSteadySchema(from.unsteady_step));
    return steadied_[from.node];
  }
  while (from.shape != shape) {
    if (!conversions_.contains(from.node)) {
      HR_ASSIGN(const RowsModule* module, RowsModule::Load());
      if (from.shape == Shape::kRows || from.shape == Shape::kMixed) {
        conversions_[from.node] = Attach(from, module->NewToMessages());
      } else {
        HR_ASSIGN(auto to_rows,
                  module->NewToRows({.from = from.shape, .earlier = StepsUpTo(from)}));
        HR_ASSIGN(conversions_[from.node], CheckColumnsForSink(Attach(from, std::move(to_rows))));
      }
    }
    from = conversions_[from.node];
  }
  return from;
}

Result<Wiring::End> Wiring::CheckColumnsForSink(const End& rows) {
  if (rows.shape != Shape::kRows || unchecked_step_.empty()) return rows;
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  auto check = module->NewRequiredColumns(columns_for_sink_, std::exchange(unchecked_step_, ""));
  HR_ASSIGN(const End steady, Convert(rows, Shape::kRows));
  HR_TRY(Introduce(*check, steady));
  return Attach(steady, std::move(check));
}

Status Wiring::AddSource(Shape shape, const Setting* schema) {
  // As JSON, frames whose columns differ are widened by the rules that any other input is.
  HR_ASSIGN(end_, Convert({0, shape}, shape == Shape::kMixed ? Shape::kMessages : shape));
  if (schema == nullptr) return {};
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  HR_ASSIGN(auto step, end_.shape == Shape::kRows
                           ? module->NewDeclaredColumns(*schema, "the source")
                           : module->NewToRows({end_.shape, schema}));
  end_ = Attach(end_, std::move(step));
  return {};
}

Status Wiring::AddStep(std::unique_ptr<Step> step, const Setting* columns) {
  step->Expect(end_.shape);
  HR_TRY(Introduce(*step, end_));
  HR_ASSIGN(end_, Convert(end_, step->input_shape()));
  const std::string name = step->name();
  for (std::string& column : step->columns_for_sink())
    columns_for_sink_.push_back(std::move(column));
  if (!columns_for_sink_.empty()) unchecked_step_ = name;
  end_ = Attach(end_, std::move(step));
  if (columns != nullptr) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    HR_ASSIGN(auto declared, end_.shape == Shape::kRows
                                 ? module->NewDeclaredColumns(*columns, name)
                                 : module->NewToRows({end_.shape, columns, /*is_of_step=*/true}));
    end_ = Attach(end_, std::move(declared));
  }
  HR_ASSIGN(end_, CheckColumnsForSink(end_));
  return {};
}

Status Wiring::ConnectSinks(const std::vector<const Setting*>& conditions) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < conditions.size(); ++i) {
    const Shape shape = pipeline_.sinks[i]->shape();
    End end = end_;
    if (conditions[i] != nullptr) {
      // Messages are typed after the condition, so that each sink has the schema of its own.
      if (end.shape != Shape::kMessages) {
        HR_ASSIGN(end, Convert(end, Shape::kRows));
      }
      HR_ASSIGN(const RowsModule* module, RowsModule::Load());
      HR_ASSIGN(auto condition, module->NewCondition(*conditions[i], end.shape));
      HR_TRY(Introduce(*condition, end));
      end = Attach(end, std::move(condition));
    }
    HR_ASSIGN(end, Convert(end, shape));
    inputs.push_back(end.node);
  }
  pipeline_.inputs.insert(pipeline_.inputs.end(), inputs.begin(), inputs.end());
  return {};
}

}  // namespace headrace
