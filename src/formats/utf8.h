#pragma once

#include <string>
#include <string_view>

namespace headrace {

bool IsUtf8(std::string_view bytes);

std::string Base64(std::string_view bytes);

}  // namespace headrace
