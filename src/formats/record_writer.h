#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/batch.h"
#include "formats/format.h"

namespace headrace {

/// How a sink's files are written.
struct FileLayout {
  Format format;
  Compression compression;
  // For CSV:
  char separator = ',';
  bool escapes_formulas = false;
  /// For Arrow: the variant that can be read before it ends.
  bool is_stream = false;
  /// The size at which another file should begin.
  uint64_t file_size = UINT64_MAX;
};

/// Some records, made as ready to be written to a file of their format as they can be alone.
struct Chunk {
  size_t records = 0;
  std::vector<std::string_view> pieces;
  // What `pieces` point into:
  std::shared_ptr<SharedBuffer> buffer;
  std::shared_ptr<const std::string> owned;
  /// For the formats that hold rows. Even with no records, it tells the columns.
  std::shared_ptr<const Rows> rows;
};

/// Encodes the messages from `first_row` on. A JSON format rejects text that is not JSON.
/// Thread-safe.
Result<Chunk> EncodeRecords(const Messages& messages, size_t first_row, Format format,
                            Compression compression, std::vector<Failure>& rejected);

/// Joins chunks into one file.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  /// Before any Write: copies in the records of another file of the same kind.
  virtual Status StartWith(File earlier) = 0;
  /// False if the chunk has other columns than the file, and so is better off in another.
  virtual bool Suits(const Chunk& /*chunk*/) const { return true; }
  virtual Status Write(const Chunk& chunk) = 0;
  virtual Status Finish() = 0;

  const File& file() const { return file_; }
  uint64_t bytes() const { return bytes_; }

 protected:
  FileWriter(File file, Compression compression)
      : file_(std::move(file)), compression_(compression) {}

  /// Compresses `text` first.
  Status WriteText(std::string_view text);
  Status WritePieces(std::span<const std::string_view> pieces);

 private:
  File file_;
  Compression compression_;
  uint64_t bytes_ = 0;
  uint64_t flushed_ = 0;
};

/// The FileWriter for messages.
class RecordWriter final : public FileWriter {
 public:
  RecordWriter(File file, Format format, Compression compression)
      : FileWriter(std::move(file), compression), format_(format) {}

  Status StartWith(File earlier) override;
  Status Write(const Chunk& chunk) override;
  Status Finish() override;

 private:
  Format format_;
  bool has_records_ = false;
};

}  // namespace headrace
