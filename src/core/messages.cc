#include "core/messages.h"

#include <algorithm>

namespace headrace {

Status Messages::Append(std::string_view text) {
  if (!buffer) {
    HR_ASSIGN(buffer, SharedBuffer::Acquire());
  }
  const size_t offset = bytes();
  HR_TRY(buffer->Reserve(offset + text.size() + 1));
  *std::ranges::copy(text, buffer->data() + offset).out = '\n';
  slices.push_back(MakeSlice(offset, text.size()));
  return {};
}

}  // namespace headrace
