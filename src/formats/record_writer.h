#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/batch.h"
#include "formats/format.h"

namespace headrace {

/// The bytes of some records, ready to be written to a file of their format.
struct Chunk {
  size_t records = 0;
  std::vector<std::string_view> pieces;
  // What `pieces` point into:
  std::shared_ptr<SharedBuffer> buffer;
  std::shared_ptr<const std::string> owned;
};

/// Encodes the messages from `first_row` on. A JSON format rejects text that is not JSON.
/// Thread-safe.
Result<Chunk> EncodeRecords(const Messages& messages, size_t first_row, Format format,
                            Compression compression, std::vector<Failure>& rejected);

/// Joins chunks into one file.
class RecordWriter {
 public:
  RecordWriter(File file, Format format, Compression compression)
      : file_(std::move(file)), format_(format), compression_(compression) {}

  /// Before any Write: copies in the records of another file of the same kind.
  Status StartWith(File earlier);
  Status Write(const Chunk& chunk);
  Status Finish();

  const File& file() const { return file_; }
  uint64_t bytes() const { return bytes_; }

 private:
  Status WriteText(std::string_view text);
  Status WritePieces(std::span<const std::string_view> pieces);

  File file_;
  Format format_;
  Compression compression_;
  uint64_t bytes_ = 0;
  uint64_t flushed_ = 0;
  bool has_records_ = false;
};

}  // namespace headrace
