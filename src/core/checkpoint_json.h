#pragma once

#include "core/checkpoint.h"
#include "core/json.h"

namespace headrace {

// Part of the stored format of the state folder and of folder sinks.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, records, cursor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Move, from, to)

}  // namespace headrace
