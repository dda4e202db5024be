#include "formats/codecs.h"

#include <iconv.h>
#include <zlib-ng.h>
#include <zstd.h>

#include <cerrno>

namespace headrace {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kRawWindow = -MAX_WBITS;
/// Level 3 is about twice as fast as the usual 6, for files about a tenth larger.
constexpr int kGzipLevel = 3;

void Aim(zng_stream& stream, std::string_view input, std::span<char> output) {
  stream.next_in = reinterpret_cast<const uint8_t*>(input.data());
  stream.avail_in = static_cast<uint32_t>(input.size());
  stream.next_out = reinterpret_cast<uint8_t*>(output.data());
  stream.avail_out = static_cast<uint32_t>(output.size());
}

class GzipDecoder final : public Decoder {
 public:
  explicit GzipDecoder(int window) { zng_inflateInit2(&stream_, window); }
  ~GzipDecoder() override { zng_inflateEnd(&stream_); }

  Result<size_t> Decode(std::string_view& input, std::span<char> output) override {
    if (complete_) {
      // Tape and block devices pad with zeros.
      while (input.starts_with('\0')) input.remove_prefix(1);
      if (input.empty()) return 0;
      zng_inflateReset(&stream_);
    }
    Aim(stream_, input, output);
    const int outcome = zng_inflate(&stream_, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
      return Failed("damaged gzip data: {}",
                    stream_.msg != nullptr ? stream_.msg : zng_zError(outcome));
    }
    complete_ = outcome == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return output.size() - stream_.avail_out;
  }

  bool is_complete() const override { return complete_; }
  std::string_view name() const override { return "gzip"; }

 private:
  zng_stream stream_{};
  bool complete_ = false;
};

class ZstdDecoder final : public Decoder {
 public:
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  Result<size_t> Decode(std::string_view& input, std::span<char> output) override {
    if (complete_ && input.empty()) return 0;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const size_t outcome = ZSTD_decompressStream(context_, &out, &in);
    if (ZSTD_isError(outcome) != 0)
      return Failed("damaged zstd data: {}", ZSTD_getErrorName(outcome));
    complete_ = outcome == 0;
    input.remove_prefix(in.pos);
    return out.pos;
  }

  bool is_complete() const override { return complete_; }
  std::string_view name() const override { return "zstd"; }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
  bool complete_ = false;
};

class Transcoder final : public Decoder {
 public:
  Transcoder(iconv_t converter, std::string encoding)
      : converter_(converter), encoding_(std::move(encoding)) {}
  ~Transcoder() override { iconv_close(converter_); }

  Result<size_t> Decode(std::string_view& input, std::span<char> output) override {
    char* in = const_cast<char*>(input.data());
    char* out = output.data();
    size_t in_left = input.size();
    size_t out_left = output.size();
    const bool stopped =
        iconv(converter_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
    offset_ += input.size() - in_left;
    if (stopped && errno == EILSEQ)
      return Failed("byte {} is not valid {}", offset_ + 1, encoding_);
    input.remove_prefix(input.size() - in_left);
    return output.size() - out_left;
  }

  bool is_complete() const override { return true; }
  std::string_view name() const override { return encoding_; }

 private:
  iconv_t converter_;
  std::string encoding_;
  size_t offset_ = 0;
};

Result<std::string> DeflateWith(int window, std::string_view bytes) {
  std::string packed;
  zng_stream stream{};
  zng_deflateInit2(&stream, kGzipLevel, Z_DEFLATED, window, 8, Z_DEFAULT_STRATEGY);
  packed.resize(zng_deflateBound(&stream, bytes.size()));
  Aim(stream, bytes, packed);
  const int outcome = zng_deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  zng_deflateEnd(&stream);
  if (outcome != Z_STREAM_END) return Failed("cannot compress: {}", zng_zError(outcome));
  return packed;
}

}  // namespace

std::unique_ptr<Decoder> NewDecompressor(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return std::make_unique<GzipDecoder>(kGzipWindow);
  // The second is the skippable frame with which pzstd begins.
  if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18")) {
    return std::make_unique<ZstdDecoder>();
  }
  return nullptr;
}

std::unique_ptr<Decoder> NewInflater() { return std::make_unique<GzipDecoder>(kRawWindow); }

std::unique_ptr<Decoder> NewTranscoder(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return nullptr;
  return std::make_unique<Transcoder>(converter, encoding);
}

Result<std::string> Compress(Compression compression, std::string_view bytes) {
  if (compression == Compression::kZstd) {
    std::string packed;
    thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> kContext(
        ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_checksumFlag, 1);
    packed.resize(ZSTD_compressBound(bytes.size()));
    const size_t size =
        ZSTD_compress2(kContext.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
    if (ZSTD_isError(size) != 0) return Failed("cannot compress: {}", ZSTD_getErrorName(size));
    packed.resize(size);
    return packed;
  }
  return DeflateWith(kGzipWindow, bytes);
}

Result<std::string> Deflate(std::string_view bytes) { return DeflateWith(kRawWindow, bytes); }

}  // namespace headrace
