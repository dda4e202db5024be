#pragma once

// Columns in memory that two processes share. This needs the structs of Arrow's C data interface
// and none of its libraries, so the engine and every host use the same code.
//
// A frame is one array: its size, then each node's length and buffers, depth first. The schema
// travels apart, as JSON. Views and 64-bit offsets become plain ones; unions are not supported.

#include <arrow/c/abi.h>

#include <array>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"
#include "core/shared_buffer.h"

namespace headrace {

/// {format, name, flags, metadata: {key: value}, children: [...], dictionary}, as frames hold it.
Json SchemaToJson(const ArrowSchema& schema);

/// An ArrowSchema made from JSON. Releasing it frees nothing: this object does.
class SchemaTree {
 public:
  /// Throws what nlohmann does if `node` has another form than SchemaToJson's.
  explicit SchemaTree(const Json& node);
  SchemaTree(const SchemaTree&) = delete;
  SchemaTree& operator=(const SchemaTree&) = delete;

  const ArrowSchema& schema() const { return schema_; }

 private:
  std::string format_;
  std::string name_;
  std::string metadata_;
  std::vector<std::unique_ptr<SchemaTree>> children_;
  std::vector<ArrowSchema*> child_schemas_;
  std::unique_ptr<SchemaTree> dictionary_;
  ArrowSchema schema_{};
};

/// Copies `length` rows of `array` from `start` on to a frame at `used`, and advances `used`.
Status WriteFrame(const ArrowSchema& schema, const ArrowArray& array, int64_t start, int64_t length,
                  SharedBuffer& buffer, size_t& used);

/// Removes the first frame from `bytes`, and returns it.
Result<std::string_view> TakeFrame(std::string_view& bytes);

/// An ArrowArray, with no offsets, that points into a frame. Releasing it frees nothing.
class FrameArray {
 public:
  /// Every buffer is checked to lie within `frame`, which is aligned to 16 bytes. What the buffers
  /// hold is not checked. An empty `frame` gives an array of no rows.
  static Result<std::unique_ptr<FrameArray>> Read(const ArrowSchema& schema,
                                                  std::string_view frame);

  const ArrowArray& array() const { return nodes_.front().array; }

 private:
  struct Node {
    ArrowArray array{};
    std::array<const void*, 3> buffers{};
    std::vector<ArrowArray*> children;
  };

  Result<ArrowArray*> ReadNode(const ArrowSchema& schema);
  /// Null if the frame is too short.
  const char* Take(uint64_t bytes);

  std::deque<Node> nodes_;
  std::string_view rest_;
  bool is_blank_ = false;
};

}  // namespace headrace
