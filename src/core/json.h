#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "core/status.h"

namespace headrace {

/// For metadata. Records never pass through it.
using Json = nlohmann::json;

/// Bytes that are not UTF-8, as in some file names, become U+FFFD instead of an exception.
inline std::string Dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Place, path, line, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Error, kind, message, hint, place, stack)

}  // namespace headrace
