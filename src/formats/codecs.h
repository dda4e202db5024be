#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/status.h"
#include "formats/format.h"

namespace headrace {

/// Turns a stream of bytes into another, a piece at a time.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Consumes from the front of `input` and returns the number of bytes put in `output`.
  virtual Result<size_t> Decode(std::string_view& input, std::span<char> output) = 0;
  /// Whether the stream may end here.
  virtual bool is_complete() const = 0;
  virtual std::string_view name() const = 0;
};

/// Null unless `start` is the start of gzip or zstd data.
std::unique_ptr<Decoder> NewDecompressor(std::string_view start);

/// For deflate data with no header.
std::unique_ptr<Decoder> NewInflater();

/// From an encoding that iconv knows to UTF-8. Null if it does not.
std::unique_ptr<Decoder> NewTranscoder(const std::string& encoding);

/// One gzip member or zstd frame. Such pieces can be made in parallel and written end to end.
Result<std::string> Compress(Compression compression, std::string_view bytes);

/// Deflate data with no header.
Result<std::string> Deflate(std::string_view bytes);

}  // namespace headrace
