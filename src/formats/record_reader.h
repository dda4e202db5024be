#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/batch.h"
#include "formats/framer.h"
#include "formats/input_stream.h"

struct XXH3_state_s;

namespace headrace {

/// The end of a record in a stream's decoded text.
struct Bookmark {
  uint64_t records = 0;
  uint64_t offset = 0;
  Framer::State framer{};
  /// Of all the text before `offset`.
  std::string hash{};
};

/// Reads one stream into batches of messages.
class RecordReader {
 public:
  static constexpr size_t kHeadBytes = 4096;

  /// A `resumable` reader hashes what it reads, so that its bookmarks can be verified later.
  RecordReader(InputStream stream, Format format, bool resumable);
  ~RecordReader();

  /// The first kHeadBytes of the text, or all of it. For files, which never keep us waiting.
  Result<std::string_view> Head();

  /// Before any Read: moves to `bookmark`. False if the text up to there is not what it was, or
  /// if the last record has been continued.
  Result<bool> SkipTo(const Bookmark& bookmark);

  /// Fills in the batch's messages, origins and unreadable records. It stays empty when a pipe is
  /// idle.
  Status Read(size_t max_records, Batch& batch);

  bool finished() const { return finished_; }
  Bookmark bookmark() const;
  const InputStream& stream() const { return stream_; }

 private:
  /// Text being framed into one batch.
  struct Window {
    std::shared_ptr<SharedBuffer> buffer;
    size_t size = 0;
    size_t framed = 0;    ///< The framer has seen this much.
    size_t consumed = 0;  ///< The end of the last whole record.

    std::string_view text(size_t begin, size_t end) const {
      return {buffer->data() + begin, end - begin};
    }
  };

  Status StartFramer();
  Result<size_t> Fill(Window& window, size_t bytes);
  Status Frame(Window& window, size_t max_records, Batch& batch);
  Status FinishText(Window& window, Batch& batch);
  Status AddRecord(Window& window, size_t end, Batch& batch);
  Status Overflow(std::string_view text);
  Status SpillOversized(Window& window);
  Status Seal(Window& window, Batch& batch);
  void Consume(std::string_view text);

  InputStream stream_;
  Format format_;
  std::optional<Framer> framer_;
  XXH3_state_s* hash_ = nullptr;
  Bookmark bookmark_;
  std::string head_;
  bool finished_ = false;

  /// Text after the last whole record, and how much of it the framer has seen.
  std::string carry_;
  size_t carry_framed_ = 0;

  // The record that has begun and not ended:
  std::optional<size_t> record_begin_;
  uint64_t record_line_ = 0;
  std::shared_ptr<File> overflow_;
  uint64_t overflow_bytes_ = 0;
};

}  // namespace headrace
