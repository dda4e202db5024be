#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "core/file.h"

namespace headrace {

class Decoder;

/// A file's content as UTF-8 with no byte-order mark, however it is compressed or encoded.
class InputStream {
 public:
  /// gzip, zstd and UTF-16 are known by their first bytes. `encoding` is an iconv name, or empty.
  InputStream(File file, std::string encoding);
  InputStream(InputStream&&) noexcept;
  ~InputStream();

  static bool KnowsEncoding(const std::string& encoding);

  /// Zero bytes means the end or, if !at_end(), that a pipe has had nothing for a moment.
  Result<size_t> Read(std::span<char> into);

  /// Reads up to `bytes` onto the end of `text`.
  Result<size_t> ReadOnto(std::string& text, size_t bytes);

  bool at_end() const { return at_end_; }
  const File& file() const { return file_; }
  /// Of the file itself, before decoding.
  uint64_t bytes_read() const { return bytes_read_; }

 private:
  /// One stage of decoding and the bytes that wait for it. With no decoder, they pass as they are.
  struct Layer {
    std::unique_ptr<Decoder> decoder;
    std::string waiting;
    size_t taken = 0;
    bool chosen = false;
  };

  /// Level 0 is the file, 1 is decompressed, 2 is UTF-8.
  Result<size_t> ReadLevel(int level, std::span<char> into);
  Status Refill(int level, Layer& layer, size_t bytes, bool& got_any);
  void Choose(int level, Layer& layer) const;

  File file_;
  std::string encoding_;
  std::array<Layer, 2> layers_;
  uint64_t bytes_read_ = 0;
  bool file_ended_ = false;
  bool at_end_ = false;
};

/// A whole file that a person wrote, such as a script or a pipeline, as UTF-8.
Result<std::string> ReadText(const fs::path& path);
Result<std::string> ReadText(Result<File> file);

}  // namespace headrace
