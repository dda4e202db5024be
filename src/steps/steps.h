#pragma once

#include "core/registry.h"

namespace headrace {

Component<Step> JavaScriptStepComponent();

}  // namespace headrace
