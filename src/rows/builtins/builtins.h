#pragma once

// The built-in steps that work on Arrow arrays directly.

#include <memory>
#include <string>
#include <vector>

#include "core/registry.h"

namespace headrace {

Component<Step> CdcComponent();
Component<Step> EmbedComponent();
Component<Step> ExplodeComponent();
Component<Step> FlattenComponent();
Component<Step> MaskComponent();
Component<Step> ParseJsonComponent();
Component<Step> SelectComponent();

/// As RowsModule describes it.
std::unique_ptr<Step> NewRequiredColumnsStep(std::vector<std::string> columns,
                                             const std::string& owner);

}  // namespace headrace
