#include "formats/input_stream.h"

#include <fcntl.h>

#include <algorithm>

#include "formats/codecs.h"
#include "formats/utf8.h"

namespace headrace {
namespace {

constexpr int kIdleMilliseconds = 20;
constexpr size_t kMagicBytes = 4;
constexpr size_t kRefillBytes = size_t{128} << 10;

}  // namespace

InputStream::InputStream(File file, std::string encoding)
    : file_(std::move(file)), encoding_(std::move(encoding)) {}
InputStream::InputStream(InputStream&&) noexcept = default;
InputStream::~InputStream() = default;

bool InputStream::KnowsEncoding(const std::string& encoding) {
  return NewTranscoder(encoding) != nullptr;
}

Result<size_t> InputStream::Read(std::span<char> into) {
  HR_ASSIGN(const size_t count, ReadLevel(2, into));
  at_end_ = count == 0 && file_ended_;
  return count;
}

Result<size_t> InputStream::ReadOnto(std::string& text, size_t bytes) {
  const size_t held = text.size();
  text.resize(held + bytes);
  HR_ASSIGN(const size_t count, Read(std::span(text).subspan(held)));
  text.resize(held + count);
  return count;
}

void InputStream::Choose(int level, Layer& layer) const {
  const std::string& start = layer.waiting;
  layer.chosen = true;
  if (level == 1) {
    layer.decoder = NewDecompressor(start);
  } else if (start.starts_with("\xEF\xBB\xBF")) {
    layer.taken = 3;
  } else if (!encoding_.empty()) {
    layer.decoder = NewTranscoder(encoding_);
  } else if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    layer.decoder = NewTranscoder("UTF-16");
  }
}

Status InputStream::Refill(int level, Layer& layer, size_t bytes, bool& got_any) {
  layer.waiting.erase(0, std::exchange(layer.taken, 0));
  const size_t held = layer.waiting.size();
  layer.waiting.resize(held + bytes);
  HR_ASSIGN(const size_t count, ReadLevel(level - 1, std::span(layer.waiting).subspan(held)));
  layer.waiting.resize(held + count);
  got_any = count > 0;
  return {};
}

Result<size_t> InputStream::ReadLevel(int level, std::span<char> into) {
  if (level == 0) {
    if (file_ended_ || !file_.WaitReadable(kIdleMilliseconds)) return 0;
    HR_ASSIGN(const size_t count, file_.Read(into));
    file_ended_ = count == 0;
    bytes_read_ += count;
    return count;
  }

  Layer& layer = layers_[level - 1];
  bool got_any = true;
  while (!layer.chosen) {
    HR_TRY(Refill(level, layer, 4 * kMagicBytes, got_any));
    if (!got_any && !file_ended_) return 0;
    // No magic number has a newline, so a short first line need not wait for more.
    if (!got_any || layer.waiting.size() >= kMagicBytes || layer.waiting.ends_with('\n'))
      Choose(level, layer);
  }
  for (;;) {
    std::string_view input = std::string_view(layer.waiting).substr(layer.taken);
    if (!layer.decoder) {
      if (input.empty()) return ReadLevel(level - 1, into);
      const size_t count = input.copy(into.data(), into.size());
      layer.taken += count;
      return count;
    }
    const size_t before = input.size();
    const Result<size_t> count = layer.decoder->Decode(input, into);
    if (!count.ok()) return Failed("cannot read {}: {}", file_.name(), count.error().message);
    layer.taken += before - input.size();
    if (*count > 0) return *count;
    if (input.size() < before) continue;
    HR_TRY(Refill(level, layer, kRefillBytes, got_any));
    if (got_any) continue;
    if (file_ended_ && (!layer.waiting.empty() || !layer.decoder->is_complete())) {
      return Failed("cannot read {}: it ends in the middle of its {} data", file_.name(),
                    layer.decoder->name())
          .Hint("the file is cut short, or is still being written");
    }
    return 0;
  }
}

Result<std::string> ReadText(const fs::path& path) { return ReadText(File::Open(path, O_RDONLY)); }

Result<std::string> ReadText(Result<File> file) {
  HR_TRY(file);
  InputStream stream(std::move(*file), "");
  std::string text;
  while (!stream.at_end()) HR_TRY(stream.ReadOnto(text, kRefillBytes));
  if (!IsUtf8(text)) {
    return Failed("{} is not valid UTF-8; save it in that encoding", stream.file().name());
  }
  return text;
}

}  // namespace headrace
