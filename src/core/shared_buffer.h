#pragma once

#include <cstdint>
#include <memory>

#include "core/file.h"

namespace headrace {

/// Memory that a host process can map too. It grows in place, so pointers into it stay valid.
class SharedBuffer {
 public:
  static constexpr size_t kMaxBytes = (size_t{4} << 30) - (size_t{1} << 20);
  /// Readable bytes past every reservation, so that vector loads need no bounds check.
  static constexpr size_t kPadding = 128;

  /// A buffer from the process-wide pool, to which it returns. Its content is unspecified.
  static Result<std::shared_ptr<SharedBuffer>> Acquire();
  /// Maps a buffer that another process made.
  static Result<std::unique_ptr<SharedBuffer>> Map(File file, uint32_t id);

  SharedBuffer(const SharedBuffer&) = delete;
  SharedBuffer& operator=(const SharedBuffer&) = delete;
  ~SharedBuffer();

  /// Unique among this process's buffers, so that a host maps each only once.
  uint32_t id() const { return id_; }
  const File& file() const { return file_; }
  char* data() const { return data_; }

  Status Reserve(size_t bytes) { return bytes + kPadding <= capacity_ ? Status() : Grow(bytes); }
  /// Learns the size anew, after another process may have changed it.
  Result<size_t> Refresh();

 private:
  SharedBuffer(File file, uint32_t id, char* data) : file_(std::move(file)), id_(id), data_(data) {}
  Status Grow(size_t bytes);

  File file_;
  uint32_t id_;
  char* data_;
  size_t capacity_ = 0;
};

}  // namespace headrace
