#pragma once

// SQL, and the built-in steps that are SQL expressions.

#include <memory>

#include "core/registry.h"

namespace headrace {

Component<Step> SqlComponent();
Component<Step> FilterComponent();
Component<Step> ValidateComponent();
Component<Step> DeriveComponent();
Component<Step> DeriveDateComponent();
Component<Step> AddTimestampComponent();

/// As RowsModule describes it.
Result<std::unique_ptr<Step>> NewConditionStep(const Setting& when, Shape shape);

}  // namespace headrace
