#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <algorithm>

#include "core/limits.h"
#include "core/text.h"
#include "rows/formats/avro/container.h"
#include "rows/formats/avro/datum_decoder.h"
#include "rows/formats/row_reader.h"

namespace headrace {
namespace {

constexpr size_t kFirstHeaderBytes = size_t{16} << 10;
constexpr size_t kMaxHeaderBytes = size_t{64} << 20;

struct Header {
  std::string schema;
  std::string codec = "null";
  std::string marker;
  uint64_t size = 0;
};

/// Nothing if `start` does not hold all of it.
std::optional<Header> ParseHeader(std::string_view start) {
  AvroInput input(start.substr(kAvroMagic.size()));
  Header header;
  while (uint64_t count = input.ItemCount()) {
    for (; count > 0 && input.ok(); --count) {
      const std::string_view key = input.Bytes();
      const std::string_view value = input.Bytes();
      if (key == kAvroSchemaKey) header.schema = value;
      if (key == kAvroCodecKey) header.codec = value;
    }
  }
  header.marker = input.Fixed(kAvroMarkerBytes);
  header.size = start.size() - input.remaining();
  return input.ok() ? std::optional(std::move(header)) : std::nullopt;
}

Result<Header> ReadHeader(arrow::io::RandomAccessFile& file) {
  for (size_t size = kFirstHeaderBytes; size <= kMaxHeaderBytes; size *= 4) {
    HR_ASSIGN(const auto buffer, FromArrow(file.ReadAt(0, size)));
    const std::string_view start(*buffer);
    if (!start.starts_with(kAvroMagic)) return Failed("it is not an Avro container file");
    if (std::optional<Header> header = ParseHeader(start)) return std::move(*header);
    if (start.size() < size) break;
  }
  return Failed("its header is damaged");
}

class AvroStream final : public RowStream {
 public:
  AvroStream(ArrowInput file, uint64_t size, Header header, Compression codec,
             std::unique_ptr<AvroDecoder> decoder)
      : file_(std::move(file)),
        size_(size),
        marker_(std::move(header.marker)),
        codec_(codec),
        decoder_(std::move(decoder)),
        position_(header.size) {}

  SchemaPtr schema() const override { return decoder_->schema(); }
  double progress() const override {
    return static_cast<double>(position_) / static_cast<double>(size_);
  }

  uint64_t SkipSome(uint64_t rows) override {
    while (position_ < size_) {
      // Next will meet a fault again, and report it.
      const Result<Block> block = FindBlock();
      if (!block.ok() || block->rows > rows - rows_read_) break;
      rows_read_ += block->rows;
      position_ = block->end();
    }
    return rows_read_;
  }

  Result<BatchPtr> Next() override {
    size_t rows = 0;
    while (rows < kBatchRecords && decoder_->size() < kBatchBytes) {
      if (rows_left_ > 0) {
        --rows_left_;
        ++rows_read_;
        ++rows;
        if (const Status status = decoder_->Append(input_); !status.ok()) {
          return Failed("record {} is damaged: {}", WithCommas(rows_read_), status.error().message);
        }
      } else if (input_.remaining() > 0) {
        return Damaged("a block has bytes left over");
      } else if (position_ < size_) {
        HR_TRY(LoadBlock());
      } else {
        break;
      }
    }
    if (rows == 0) return nullptr;
    return decoder_->Finish();
  }

 private:
  struct Block {
    uint64_t rows;
    uint64_t offset;
    uint64_t size;

    uint64_t end() const { return offset + size + kAvroMarkerBytes; }
  };

  Error Damaged(std::string_view cause) const {
    return Failed("it is damaged after record {}: {}", WithCommas(rows_read_), cause);
  }

  Result<Block> FindBlock() const {
    HR_ASSIGN(const auto start, FromArrow(file_->ReadAt(position_, 2 * kMaxAvroLongBytes)));
    AvroInput input{std::string_view(*start)};
    Block block{};
    block.rows = input.Long();
    block.size = input.Long();
    block.offset = position_ + start->size() - input.remaining();
    // Rows can take no bytes at all, so their count needs a limit of its own.
    if (block.rows > kMaxAvroBlockBytes || block.size > kMaxAvroBlockBytes) {
      return Damaged(
          fmt::format("a block claims to be over the limit of {} MiB", kMaxAvroBlockBytes >> 20));
    }
    if (!input.ok() || block.end() > size_) {
      return Damaged("it ends within a block")
          .Hint("the file may be cut short, or still being written");
    }
    return block;
  }

  Status LoadBlock() {
    HR_ASSIGN(const Block block, FindBlock());
    HR_ASSIGN(const auto buffer,
              FromArrow(file_->ReadAt(block.offset, block.end() - block.offset)));
    const std::string_view bytes(*buffer);
    if (!bytes.ends_with(marker_)) return Damaged("a block does not end in the file's marker");
    Result<std::string> datums = UnpackAvroBlock(codec_, bytes.substr(0, block.size));
    if (!datums.ok()) return Damaged(datums.error().message);
    datums_ = std::move(*datums);
    input_ = AvroInput(datums_);
    rows_left_ = block.rows;
    position_ = block.end();
    return {};
  }

  ArrowInput file_;
  uint64_t size_;
  std::string marker_;
  Compression codec_;
  std::unique_ptr<AvroDecoder> decoder_;
  /// Of the next block.
  uint64_t position_;
  uint64_t rows_read_ = 0;

  // The block in hand:
  std::string datums_;
  AvroInput input_;
  uint64_t rows_left_ = 0;
};

}  // namespace

Result<std::unique_ptr<RowStream>> OpenAvro(const ArrowInput& input) {
  HR_ASSIGN(const int64_t size, FromArrow(input->GetSize()));
  HR_ASSIGN(Header header, ReadHeader(*input));
  HR_ASSIGN(const Compression codec, AvroCodecNamed(header.codec));
  const Json schema = Json::parse(header.schema, nullptr, /*allow_exceptions=*/false);
  if (schema.is_discarded()) return Failed("its schema is not valid JSON");
  HR_ASSIGN(auto types, AvroTypeTree::Parse(schema));
  HR_ASSIGN(auto decoder, AvroDecoder::Make(std::move(types)));
  return std::make_unique<AvroStream>(input, size, std::move(header), codec, std::move(decoder));
}

}  // namespace headrace
