#pragma once

// SQL, and the built-in steps that are SQL expressions.

#include <memory>
#include <vector>

#include "core/registry.h"

namespace headrace {

/// sql, filter, select, derive, derive_date, add_timestamp and validate.
std::vector<Component<Step>> SqlStepComponents();

// As RowsModule describes them.
Result<std::unique_ptr<Step>> NewDeclaredColumnsStep(const Setting& columns, const std::string& owner);
Result<std::unique_ptr<Step>> NewConditionStep(const Setting& when, Shape shape);

}  // namespace headrace
