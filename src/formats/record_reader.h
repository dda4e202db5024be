#pragma once

#include <memory>
#include <optional>
#include <string>

#include "formats/batch_reader.h"
#include "formats/csv_sniffer.h"
#include "formats/framer.h"
#include "formats/input_stream.h"

struct XXH3_state_s;

namespace headrace {

/// Reads one stream of text into batches of messages.
class RecordReader final : public BatchReader {
 public:
  /// A `resumable` reader hashes what it reads, so that its bookmarks can be verified later.
  RecordReader(InputStream stream, Format format, bool resumable, CsvOptions csv_options = {});
  ~RecordReader() override;

  Result<std::string_view> Head() override;
  Result<bool> SkipTo(const Bookmark& bookmark) override;
  Status Read(size_t max_records, Batch& batch) override;

  bool finished() const override { return finished_; }
  Bookmark bookmark() const override;
  const File& file() const override { return stream_.file(); }
  uint64_t bytes_read() const override { return stream_.bytes_read(); }
  std::vector<std::string> TakeNotes() override { return std::exchange(notes_, {}); }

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
  Status StartCsvFramer();
  Result<size_t> Fill(Window& window, size_t bytes);
  Status Frame(Window& window, size_t max_records, Batch& batch);
  Status FrameCsv(Window& window, size_t max_records, Batch& batch);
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

  CsvOptions csv_options_;
  CsvStart csv_;
  std::shared_ptr<const std::string> csv_layout_;
  bool has_repeated_header_ = false;
  std::vector<std::string> notes_;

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
