#pragma once

#include "core/registry.h"

namespace headrace {

/// Every source, step and sink that this build has.
const Registry& Components();

}  // namespace headrace
