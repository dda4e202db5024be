#pragma once

#include <string>
#include <string_view>

namespace headrace {

/// Takes the white space out of valid JSON, and changes nothing else.
void AppendMinified(std::string_view json, std::string& out);

}  // namespace headrace
