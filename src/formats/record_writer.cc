#include "formats/record_writer.h"

#include <fcntl.h>

#include "core/limits.h"
#include "core/text.h"
#include "formats/codecs.h"
#include "formats/input_stream.h"
#include "formats/json_minify.h"
#include "formats/json_scanner.h"

namespace headrace {
namespace {

constexpr uint64_t kFlushBytes = uint64_t{16} << 20;

bool SpansLines(std::string_view text) {
  return text.find('\n') != std::string_view::npos || text.find('\r') != std::string_view::npos;
}

}  // namespace

Result<Chunk> EncodeRecords(const Messages& messages, size_t first_row, Format format,
                            Compression compression, std::vector<Failure>& rejected) {
  thread_local JsonScanner scanner;
  const bool needs_json = format != Format::kText || messages.should_be_json;
  Chunk chunk{.buffer = messages.buffer};
  // Lines are written from where they lie, until something calls for a copy.
  std::string copy;
  bool copying = format == Format::kJson || compression != Compression::kNone;

  for (size_t row = first_row; row < messages.size(); ++row) {
    const std::string_view text = messages[row];
    bool minify = false;
    if (!messages.slices[row].is_json) {
      minify = SpansLines(text);
      if ((minify || needs_json) && scanner.Scan(text) != JsonScanner::Outcome::kValid) {
        minify = false;
        if (needs_json) {
          Error error = scanner.Explain();
          if (!messages.should_be_json)
            error.hint = "to write any text as it is, use --to-format text";
          rejected.push_back({static_cast<uint32_t>(row), std::move(error)});
          continue;
        }
      }
    }
    if (minify && !std::exchange(copying, true)) copy = Join(std::exchange(chunk.pieces, {}), "");

    if (copying) {
      if (format == Format::kJson && chunk.records > 0) copy += ",\n";
      if (minify) {
        AppendMinified(text, copy);
      } else {
        copy += text;
      }
      if (format != Format::kJson) copy += '\n';
    } else if (!chunk.pieces.empty() && chunk.pieces.back().end() == text.begin()) {
      chunk.pieces.back() = {chunk.pieces.back().begin(), text.end() + 1};
    } else {
      chunk.pieces.emplace_back(text.begin(), text.end() + 1);
    }
    ++chunk.records;
  }

  if (copying && chunk.records > 0) {
    if (compression != Compression::kNone) {
      HR_ASSIGN(copy, Compress(compression, copy));
    }
    chunk.buffer = nullptr;
    chunk.owned = std::make_shared<const std::string>(std::move(copy));
    chunk.pieces = {*chunk.owned};
  }
  return chunk;
}

Status RecordWriter::StartWith(File earlier) {
  // The end of the text is held back, to be replaced by what lets more records follow.
  constexpr size_t kHeldBack = 256;
  InputStream stream(std::move(earlier), "");
  std::string text;
  while (!stream.at_end()) {
    HR_TRY(stream.ReadOnto(text, kBatchBytes));
    if (text.size() > kBatchBytes) {
      HR_TRY(WriteText(std::string_view(text).substr(0, text.size() - kHeldBack)));
      text.erase(0, text.size() - kHeldBack);
    }
  }
  if (format_ != Format::kJson)
    return WriteText(text.empty() || text.ends_with('\n') ? text : text + "\n");

  const auto drop_space = [&] { text.erase(text.find_last_not_of(" \t\r\n") + 1); };
  drop_space();
  if (text.empty()) return {};
  if (!text.ends_with(']'))
    return Failed("cannot add to {}: it is not a JSON array", stream.file().name());
  text.pop_back();
  drop_space();
  has_records_ = !text.ends_with('[');
  return has_records_ ? WriteText(text) : Status();
}

Status RecordWriter::Write(const Chunk& chunk) {
  if (chunk.records == 0) return {};
  if (format_ == Format::kJson) HR_TRY(WriteText(has_records_ ? ",\n" : "[\n"));
  has_records_ = true;
  return WritePieces(chunk.pieces);
}

Status RecordWriter::Finish() {
  if (format_ == Format::kJson) return WriteText(has_records_ ? "\n]\n" : "[]\n");
  // Even a compressed file with no records needs its header.
  return bytes() == 0 ? WriteText("") : Status();
}

Status FileWriter::WriteText(std::string_view text) {
  std::string packed;
  if (compression_ != Compression::kNone) {
    HR_ASSIGN(packed, Compress(compression_, text));
    text = packed;
  }
  return WritePieces({&text, 1});
}

Status FileWriter::WritePieces(std::span<const std::string_view> pieces) {
  HR_TRY(file_.Write(pieces));
  for (const std::string_view piece : pieces) bytes_ += piece.size();
  if (bytes_ - flushed_ >= kFlushBytes) {
    // Lets the disk work while we do, so that the closing sync is short. Pipes just refuse.
    sync_file_range(file_.fd(), static_cast<off_t>(flushed_), static_cast<off_t>(bytes_ - flushed_),
                    SYNC_FILE_RANGE_WRITE);
    flushed_ = bytes_;
  }
  return {};
}

}  // namespace headrace
