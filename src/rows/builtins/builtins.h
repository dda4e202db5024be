#pragma once

// The built-in steps that work on Arrow arrays directly.

#include <memory>
#include <string>
#include <vector>

#include "core/registry.h"

namespace headrace {

/// flatten, explode, parse_json, mask, cdc and embed.
std::vector<Component<Step>> ArrayStepComponents();

/// As RowsModule describes it.
std::unique_ptr<Step> NewRequiredColumnsStep(std::vector<std::string> columns,
                                             const std::string& owner);

}  // namespace headrace
