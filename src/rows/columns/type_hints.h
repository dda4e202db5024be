#pragma once

#include "core/earlier_steps.h"
#include "rows/arrow_rows.h"

namespace headrace {

/// Implemented by a step that writes JSON and knows types that the text does not show. Inference
/// keeps them for as long as the values fit.
class TypeHints {
 public:
  virtual ~TypeHints() = default;

  /// The types of the batch that the calling lane has in hand, as a struct, or null.
  virtual TypePtr RowType() const = 0;
};

/// That of the nearest step that has one, or null.
inline TypePtr HintedRowType(const EarlierSteps& earlier) {
  for (const Step* step : earlier) {
    const auto* hints = dynamic_cast<const TypeHints*>(step);
    if (TypePtr type = hints == nullptr ? nullptr : hints->RowType()) return type;
  }
  return nullptr;
}

}  // namespace headrace
