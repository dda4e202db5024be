#include "formats/json_minify.h"

#include <simdjson.h>

namespace headrace {

void AppendMinified(std::string_view json, std::string& out) {
  const size_t held = out.size();
  out.resize(held + json.size() + simdjson::SIMDJSON_PADDING);
  size_t size = 0;
  std::ignore = simdjson::minify(json.data(), json.size(), out.data() + held, size);
  out.resize(held + size);
}

}  // namespace headrace
