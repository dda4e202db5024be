#pragma once

#include <string_view>
#include <vector>

namespace headrace::authoring {

struct ByteSpan {
  size_t begin = 0;
  size_t end = 0;
};

/// Where each `key: value` is, in the first map in braces at or after `from`. The YAML must be
/// valid: its parser tells where a value starts, but not where it ends.
std::vector<ByteSpan> MembersInBraces(std::string_view yaml, size_t from);

}  // namespace headrace::authoring
