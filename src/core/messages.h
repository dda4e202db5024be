#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/shared_buffer.h"

namespace headrace {

/// Where a message lies in its buffer. Hosts read and write these in shared memory.
struct Slice {
  uint32_t offset;
  uint32_t size : 31;
  /// Already known to be valid JSON on one line, so that no later stage need check.
  uint32_t is_json : 1;
};

inline Slice MakeSlice(size_t offset, size_t size, bool is_json = false) {
  return {static_cast<uint32_t>(offset), static_cast<uint32_t>(size) & 0x7FFFFFFFU, is_json};
}

/// Records as text. Each is valid UTF-8 and is followed in the buffer by a newline, which lets a
/// scanner stop without a bounds check and a sink write neighbours in one piece.
struct Messages {
  std::shared_ptr<SharedBuffer> buffer;
  std::vector<Slice> slices;
  /// They come straight from a JSON file, so any that is not JSON is a bad record.
  bool should_be_json = false;
  /// They come straight from a text file, so as rows they have one column.
  bool are_lines = false;
  /// Types that code knew and the text does not show, such as {"day": "date", "at": ["time"]}.
  std::shared_ptr<const std::string> types{};

  size_t size() const { return slices.size(); }
  bool empty() const { return slices.empty(); }
  std::string_view operator[](size_t row) const {
    return {buffer->data() + slices[row].offset, slices[row].size};
  }
  /// The part of the buffer that is in use.
  size_t bytes() const {
    return empty() ? 0 : size_t{slices.back().offset} + slices.back().size + 1;
  }

  /// Copies `text` to the end. The buffer must not be shared with other Messages yet.
  Status Append(std::string_view text);
};

}  // namespace headrace
