#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/earlier_steps.h"
#include "engine/pipeline.h"

namespace headrace {

/// Joins a pipeline's steps and sinks, and converts records wherever the next stage needs another
/// Shape. A pipeline that never has rows does not load their module.
class Wiring {
 public:
  explicit Wiring(Pipeline& pipeline) : pipeline_(pipeline) {}

  /// Before any step. `schema` is the source's declaration of its columns, or null.
  Status AddSource(Shape shape, const Setting* schema);
  /// `columns` is the step's declaration of its output, or null.
  Status AddStep(std::unique_ptr<Step> step, const Setting* columns);
  /// After all the steps: connects the pipeline's sinks, each with its `when` or null.
  Status ConnectSinks(const std::vector<const Setting*>& conditions);

 private:
  struct End {
    size_t node;
    Shape shape;
    /// If their schema can differ from batch to batch: the step that made the rows.
    std::string unsteady_step{};
  };

  End Attach(const End& from, std::unique_ptr<Step> step);
  EarlierSteps StepsUpTo(const End& end) const;
  /// Tells a Follower what comes before it.
  Status Introduce(Step& step, const End& from) const;
  Result<End> Convert(End from, Shape shape);
  Result<End> CheckColumnsForSink(const End& rows);

  Pipeline& pipeline_;
  End end_{};
  /// By the node that they start from, so that sinks share one.
  std::map<size_t, End> conversions_;
  std::map<size_t, End> steadied_;
  std::vector<std::string> columns_for_sink_;
  /// The last step that could have lost them, if they have not been checked since.
  std::string unchecked_step_;
};

}  // namespace headrace
