#include "formats/record_reader.h"

#include <xxhash.h>

#include <algorithm>

#include "core/limits.h"
#include "core/text.h"
#include "formats/json_scanner.h"
#include "formats/utf8.h"

namespace headrace {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
/// Less room than this might not hold one transcoded character.
constexpr size_t kSmallestRead = 64;
/// Small enough to be framed while it is still in the nearest caches.
constexpr size_t kReadBytes = size_t{128} << 10;

bool IsJson(Format format) { return format == Format::kJsonLines || format == Format::kJson; }

/// A framed record without the line ending, padding and byte-order mark around it.
std::string_view Content(std::string_view record, Format format) {
  if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
  if (IsJson(format)) return Trim(record);
  while (record.ends_with('\r')) record.remove_suffix(1);
  return record;
}

/// Moves the messages that are not UTF-8 to the batch's unreadable records.
void SetAsideBadText(Batch& batch) {
  Messages& messages = batch.records.messages;
  if (messages.empty() || IsUtf8({messages.buffer->data(), messages.bytes()})) return;
  size_t kept = 0;
  for (size_t row = 0; row < messages.size(); ++row) {
    if (IsUtf8(messages[row])) {
      messages.slices[kept] = messages.slices[row];
      batch.origins[kept++] = batch.origins[row];
    } else {
      batch.unreadable.push_back(
          {batch.origins[row],
           Failed("the record is not valid UTF-8")
               .Hint(
                   "if the file has another encoding, name it: --set source.encoding=windows-1252"),
           std::string(messages[row])});
    }
  }
  messages.slices.resize(kept);
  batch.origins.resize(kept);
}

}  // namespace

RecordReader::RecordReader(InputStream stream, Format format, bool resumable,
                           CsvOptions csv_options)
    : stream_(std::move(stream)), format_(format), csv_options_(std::move(csv_options)) {
  if (resumable) {
    hash_ = XXH3_createState();
    XXH3_128bits_reset(hash_);
  }
}

RecordReader::~RecordReader() { XXH3_freeState(hash_); }

Status RecordReader::StartFramer() {
  if (IsCsv(format_)) return StartCsvFramer();
  while (!framer_) {
    HR_ASSIGN(const size_t count, stream_.ReadOnto(carry_, kHeadBytes));
    const bool is_idle = count == 0 && !stream_.at_end();
    const size_t first = carry_.find_first_not_of(" \t\r\n");
    const bool has_line = carry_.find('\n', first) != std::string::npos;
    if (is_idle && !has_line) return {};
    if (count == 0 || carry_.size() >= (has_line ? kHeadBytes : 16 * kHeadBytes)) {
      framer_.emplace(format_, carry_);
      head_ = carry_.substr(0, kHeadBytes);
    }
  }
  return {};
}

Status RecordReader::StartCsvFramer() {
  while (!framer_) {
    HR_ASSIGN(const size_t count, stream_.ReadOnto(carry_, kReadBytes));
    if (count == 0 && !stream_.at_end()) return {};
    const std::optional<CsvSample> sample = TakeCsvSample(carry_, stream_.at_end());
    if (!sample) continue;
    HR_ASSIGN(csv_, SniffCsv(*sample, format_, csv_options_, stream_.file().name()));
    if (!csv_.note.empty()) notes_.push_back(csv_.note);
    framer_.emplace(csv_.syntax, csv_.first_line);
    if (!csv_.layout.names.empty()) {
      csv_layout_ = std::make_shared<const std::string>(csv_.layout.ToText());
    }
    head_ = carry_.substr(0, kHeadBytes);
  }
  return {};
}

Result<std::string_view> RecordReader::Head() {
  HR_TRY(StartFramer());
  return head_;
}

void RecordReader::Consume(std::string_view text) {
  if (hash_ != nullptr) XXH3_128bits_update(hash_, text.data(), text.size());
  bookmark_.offset += text.size();
}

Bookmark RecordReader::bookmark() const {
  Bookmark bookmark = bookmark_;
  if (hash_ != nullptr) {
    const XXH128_hash_t digest = XXH3_128bits_digest(hash_);
    bookmark.hash = fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
  }
  return bookmark;
}

Result<bool> RecordReader::SkipTo(const Bookmark& bookmark) {
  HR_TRY(StartFramer());
  for (;;) {
    const size_t skipped = std::min<uint64_t>(carry_.size(), bookmark.offset - bookmark_.offset);
    Consume(std::string_view(carry_).substr(0, skipped));
    carry_.erase(0, skipped);
    if (!carry_.empty() || stream_.at_end()) break;
    const uint64_t left = bookmark.offset - bookmark_.offset;
    HR_TRY(stream_.ReadOnto(carry_, std::min<uint64_t>(kReadBytes, left + kSmallestRead)));
  }
  if (bookmark_.offset != bookmark.offset || this->bookmark().hash != bookmark.hash) return false;
  bookmark_ = bookmark;
  notes_.clear();
  framer_->state() = bookmark.framer;
  if (carry_.empty() || bookmark.records == 0 || framer_->format() == Format::kJson) return true;
  return carry_.front() == '\n' || carry_.front() == '\r';
}

Result<size_t> RecordReader::Fill(Window& window, size_t bytes) {
  HR_TRY(window.buffer->Reserve(window.size + bytes + 1));
  HR_ASSIGN(const size_t count, stream_.Read({window.buffer->data() + window.size, bytes}));
  window.size += count;
  return count;
}

Status RecordReader::Read(size_t max_records, Batch& batch) {
  HR_TRY(StartFramer());
  if (!framer_) return {};
  batch.records.csv_layout = csv_layout_;
  Window window{.size = carry_.size(), .framed = carry_framed_};
  HR_ASSIGN(window.buffer, SharedBuffer::Acquire());
  HR_TRY(window.buffer->Reserve(carry_.size() + 1));
  carry_.copy(window.buffer->data(), carry_.size());

  for (;;) {
    HR_TRY(IsCsv(format_) && !overflow_ ? FrameCsv(window, max_records, batch)
                                        : Frame(window, max_records, batch));
    const bool has_room = window.size + kSmallestRead <= kBatchBytes;
    if (batch.size() >= max_records || (batch.size() > 0 && !has_room)) break;
    if (stream_.at_end()) {
      HR_TRY(FinishText(window, batch));
      break;
    }
    HR_TRY(SpillOversized(window));
    HR_ASSIGN(
        const size_t count,
        Fill(window, has_room ? std::min(kBatchBytes - window.size, kReadBytes) : kReadBytes));
    if (count == 0 && !stream_.at_end()) break;
  }
  return Seal(window, batch);
}

Status RecordReader::Frame(Window& window, size_t max_records, Batch& batch) {
  while (batch.size() < max_records) {
    const std::string_view rest = window.text(window.framed, window.size);
    const size_t found = record_begin_ ? framer_->FindEnd(rest) : framer_->SkipGap(rest);
    if (found == Framer::kMore) {
      window.framed = window.size;
      break;
    }
    window.framed += found;
    if (record_begin_) {
      HR_TRY(AddRecord(window, window.framed, batch));
      if (IsCsv(format_)) return FrameCsv(window, max_records, batch);
    } else {
      record_begin_ = window.framed;
      record_line_ = framer_->state().line;
    }
  }
  return {};
}

/// Frame serves CSV only to find the end of a row that is over the size limit.
Status RecordReader::FrameCsv(Window& window, size_t max_records, Batch& batch) {
  const size_t expected = std::min(max_records, kBatchRecords);
  batch.records.messages.slices.reserve(expected);
  batch.origins.reserve(expected);
  while (batch.size() < max_records) {
    if (!record_begin_) {
      const size_t gap = framer_->SkipGap(window.text(window.framed, window.size));
      if (gap == Framer::kMore) {
        window.framed = window.size;
        break;
      }
      record_begin_ = window.framed + gap;
      record_line_ = framer_->state().line;
    }
    const std::string_view rest = window.text(*record_begin_, window.size);
    const size_t size = framer_->FindRowEnd(rest, stream_.at_end());
    if (size == Framer::kMore) {
      window.framed = window.size;
      break;
    }
    window.framed = *record_begin_ + size;
    const std::string_view row = Content(rest.substr(0, size), format_);
    if (csv_.IsBlank(row)) {
      record_begin_.reset();
    } else if (row == csv_.header) {
      record_begin_.reset();
      if (std::exchange(has_repeated_header_, true)) continue;
      notes_.push_back(
          fmt::format("line {} of {} repeats the header, and such lines are left out; "
                      "source.header={} keeps them",
                      record_line_, file().name(), csv_.header_line));
    } else {
      HR_TRY(AddRecord(window, window.framed, batch));
    }
  }
  return {};
}

Status RecordReader::AddRecord(Window& window, size_t end, Batch& batch) {
  const std::string_view raw = window.text(*std::exchange(record_begin_, std::nullopt), end);
  const std::string_view text = Content(raw, framer_->format());
  const bool is_oversized = overflow_ || text.size() > kMaxRecordBytes;
  if (text.empty() && !is_oversized) return {};
  const Origin origin{++bookmark_.records, record_line_};
  bookmark_.framer = framer_->state();
  window.consumed = end;
  if (!is_oversized) [[likely]] {
    batch.records.messages.slices.push_back(
        MakeSlice(text.data() - window.buffer->data(), text.size()));
    batch.origins.push_back(origin);
    return {};
  }
  HR_TRY(Overflow(raw));
  batch.unreadable.push_back(
      {origin, RecordTooLarge(std::exchange(overflow_bytes_, 0)), "", std::move(overflow_)});
  return {};
}

Status RecordReader::Overflow(std::string_view text) {
  if (!overflow_) {
    HR_ASSIGN(File file, File::Temporary());
    overflow_ = std::make_shared<File>(std::move(file));
  }
  overflow_bytes_ += text.size();
  return overflow_->Write(text);
}

/// Keeps memory bounded by moving a record that is past the limit to disk as it arrives.
Status RecordReader::SpillOversized(Window& window) {
  const size_t allowed = overflow_ ? kBatchBytes : kMaxRecordBytes + kBatchBytes;
  if (window.consumed > 0 || window.size <= allowed) return {};
  if (record_begin_) {
    HR_TRY(Overflow(window.text(*record_begin_, window.size)));
    record_begin_ = 0;
  }
  Consume(window.text(0, window.size));
  bookmark_.framer = framer_->state();
  window.size = window.framed = 0;
  return {};
}

Status RecordReader::FinishText(Window& window, Batch& batch) {
  finished_ = true;
  const bool is_json = IsJson(framer_->format());
  const std::string_view tail = window.text(record_begin_.value_or(window.size), window.size);
  const std::string_view text = Content(tail, framer_->format());
  if (!text.empty() && is_json && !overflow_ && text.size() <= kMaxRecordBytes) {
    // The bookmark stays before a record that may be half written, so a later run can finish it.
    if (JsonScanner scanner; scanner.ScanCopy(text) == JsonScanner::Outcome::kInvalid) {
      batch.unreadable.push_back(
          {{bookmark_.records + 1, record_line_},
           Failed("the last record is {}", scanner.Explain().message)
               .Hint("if the file is still being written, a later run will deliver the record"),
           std::string(text)});
      return {};
    }
  }
  if (record_begin_) HR_TRY(AddRecord(window, window.size, batch));
  if (framer_->state().in_array) {
    batch.unreadable.push_back(
        {{bookmark_.records + 1, framer_->state().line},
         Failed("the text ends before its JSON array does: records may be missing")});
  }
  return {};
}

Status RecordReader::Seal(Window& window, Batch& batch) {
  Consume(window.text(0, window.consumed));
  carry_ = window.text(window.consumed, window.size);
  carry_framed_ = window.framed - window.consumed;
  if (record_begin_) *record_begin_ -= window.consumed;

  if (framer_->format() == Format::kJson) {
    // Documents can touch, which leaves no room for the newline after each.
    for (const Slice slice : std::exchange(batch.records.messages.slices, {})) {
      HR_TRY(batch.records.messages.Append(window.text(slice.offset, slice.offset + slice.size)));
    }
  } else {
    for (const Slice slice : batch.records.messages.slices)
      window.buffer->data()[slice.offset + slice.size] = '\n';
    batch.records.messages.buffer = std::move(window.buffer);
  }
  batch.records.messages.should_be_json = format_ != Format::kText;
  batch.records.messages.are_lines = format_ == Format::kText;
  SetAsideBadText(batch);
  return {};
}

}  // namespace headrace
