#include "rows/formats/avro/container.h"

#include <arrow/util/compression.h>
#include <zlib-ng.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "formats/codecs.h"
#include "rows/arrow_rows.h"

namespace headrace {
namespace {

/// In the order of Compression.
constexpr auto kCodecNames =
    std::to_array<std::string_view>({"null", "deflate", "zstandard", "snappy"});
constexpr size_t kChecksumBytes = 4;
/// Snappy's densest element spends three bytes on 64.
constexpr size_t kMaxSnappyRatio = 22;

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}
uint8_t* WritableBytesOf(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

Error TooLarge() { return Failed("a block is over the limit of {} MiB", kMaxAvroBlockBytes >> 20); }

/// What follows a snappy block.
std::string Checksum(std::string_view datums) {
  const uint32_t big_endian = __builtin_bswap32(zng_crc32_z(0, BytesOf(datums), datums.size()));
  return {reinterpret_cast<const char*>(&big_endian), kChecksumBytes};
}

Result<std::string> PackSnappy(std::string_view datums) {
  HR_ASSIGN(const auto codec, FromArrow(arrow::util::Codec::Create(arrow::Compression::SNAPPY)));
  std::string packed(codec->MaxCompressedLen(datums.size(), BytesOf(datums)), '\0');
  HR_ASSIGN(const int64_t size, FromArrow(codec->Compress(datums.size(), BytesOf(datums),
                                                          packed.size(), WritableBytesOf(packed))));
  packed.resize(size);
  return packed.append(Checksum(datums));
}

Result<std::string> UnpackSnappy(std::string_view packed) {
  // It begins with its unpacked size, seven bits to a byte.
  uint64_t size = 0;
  for (size_t i = 0; i < std::min<size_t>(packed.size(), 5); ++i) {
    size |= static_cast<uint64_t>(packed[i] & 0x7F) << (7 * i);
    if ((packed[i] & 0x80) == 0) break;
  }
  if (packed.size() <= kChecksumBytes || size > packed.size() * kMaxSnappyRatio) {
    return Failed("a block is not snappy data");
  }
  if (size > kMaxAvroBlockBytes) return TooLarge();
  HR_ASSIGN(const auto codec, FromArrow(arrow::util::Codec::Create(arrow::Compression::SNAPPY)));
  std::string datums(size, '\0');
  HR_TRY(FromArrow(codec->Decompress(packed.size() - kChecksumBytes, BytesOf(packed), size,
                                     WritableBytesOf(datums))));
  if (!packed.ends_with(Checksum(datums))) return Failed("a block does not match its checksum");
  return datums;
}

/// With `ignores_rest`, stops at the first end of the data: Python's writers leave part of a zlib
/// trailer after it.
Result<std::string> Expand(Decoder& decoder, std::string_view packed, bool ignores_rest) {
  std::string datums(std::min(4 * packed.size() + 64, kMaxAvroBlockBytes), '\0');
  size_t size = 0;
  while (!decoder.is_complete() || !(ignores_rest || packed.empty())) {
    if (size > kMaxAvroBlockBytes) return TooLarge();
    if (size == datums.size()) datums.resize(std::min(2 * size, kMaxAvroBlockBytes + 1));
    const size_t before = packed.size();
    HR_ASSIGN(const size_t count, decoder.Decode(packed, std::span(datums).subspan(size)));
    if (count == 0 && packed.size() == before && !decoder.is_complete())
      return Failed("a block ends too soon");
    size += count;
  }
  datums.resize(size);
  return datums;
}

}  // namespace

std::string_view AvroCodecName(Compression compression) {
  return kCodecNames[static_cast<size_t>(compression)];
}

Result<Compression> AvroCodecNamed(std::string_view name) {
  const auto* found = std::ranges::find(kCodecNames, name);
  if (found != kCodecNames.end()) return static_cast<Compression>(found - kCodecNames.begin());
  return Failed("its codec `{}` is not supported", Printable(name.substr(0, 40)))
      .Hint("write it with one of: {}", Join(kCodecNames, ", "));
}

Result<std::string> PackAvroBlock(Compression compression, std::string_view datums) {
  if (compression == Compression::kNone) return std::string(datums);
  if (compression == Compression::kSnappy) return PackSnappy(datums);
  return compression == Compression::kGzip ? Deflate(datums) : Compress(compression, datums);
}

Result<std::string> UnpackAvroBlock(Compression compression, std::string_view packed) {
  if (compression == Compression::kNone) return std::string(packed);
  if (compression == Compression::kSnappy) return UnpackSnappy(packed);
  if (compression == Compression::kGzip)
    return Expand(*NewInflater(), packed, /*ignores_rest=*/true);
  const std::unique_ptr<Decoder> decoder = NewDecompressor(packed);
  if (!decoder || decoder->name() != "zstd") return Failed("a block is not zstandard data");
  return Expand(*decoder, packed, /*ignores_rest=*/false);
}

}  // namespace headrace
