#include "rows/formats/row_reader.h"

#include <arrow/api.h>
#include <arrow/io/file.h>
#include <arrow/util/byte_size.h>
#include <fcntl.h>

#include <algorithm>

#include "core/limits.h"
#include "rows/formats/conform.h"
#include "rows/formats/hive.h"
#include "rows/formats/parquet.h"

namespace headrace {
namespace {

Error CannotRead(const File& file, const Error& cause) {
  Error error = cause;
  error.message = fmt::format("cannot read {}: {}", file.name(), cause.message);
  return error;
}

Result<std::unique_ptr<RowStream>> OpenStream(const File& file, Format format) {
  const int fd = fcntl(file.fd(), F_DUPFD_CLOEXEC, 0);
  if (fd < 0) return SystemError("open", file.name());
  HR_ASSIGN(const ArrowInput input, FromArrow(arrow::io::ReadableFile::Open(fd)));
  HR_TRY(FromArrow(input->Seek(0)));
  const auto open = format == Format::kParquet ? OpenParquet
                    : format == Format::kArrow ? OpenIpc
                                               : OpenAvro;
  Result<std::unique_ptr<RowStream>> stream = Guarded("it is damaged", [&] { return open(input); });
  if (stream.ok()) return stream;
  if (!stream.error().hint.empty()) return CannotRead(file, stream.error());
  return CannotRead(file, stream.error())
      .Hint(
          "the file may be cut short, still being written, or of another format than its name "
          "says");
}

/// A binary file is known by the hash of all of it, and a place in it by a count of rows.
class RowReader final : public BatchReader {
 public:
  RowReader(File file, Format format, SchemaPtr schema, uint64_t size, bool resumable,
            std::string partition)
      : file_(std::move(file)),
        format_(format),
        schema_(std::move(schema)),
        resumable_(resumable),
        partition_(std::move(partition)) {
    bookmark_.offset = size;
  }

  Result<std::string_view> Head() override {
    head_.resize(kHeadBytes);
    HR_ASSIGN(const size_t count, file_.ReadAt(head_, 0));
    return std::string_view(head_).substr(0, count);
  }

  Result<bool> SkipTo(const Bookmark& bookmark) override {
    // Only Avro can grow and stay valid.
    const bool has_grown = format_ == Format::kAvro && bookmark.offset < size();
    if (bookmark.offset != size() && !has_grown) return false;
    HR_ASSIGN(const std::string hash, HashFile(file_, bookmark.offset));
    if (!has_grown) bookmark_.hash = hash;
    bookmark_.records = bookmark.records;
    return hash == bookmark.hash;
  }

  Status Read(size_t max_records, Batch& batch) override {
    if (!stream_) HR_TRY(Start());
    Result<BatchPtr> rows = Guarded("it is damaged", [&] { return Take(max_records); });
    if (!rows.ok()) return CannotRead(file_, rows.error());
    batch.origins.resize((*rows)->num_rows());
    for (Origin& origin : batch.origins) origin.record = ++bookmark_.records;
    batch.records = ToRecords(std::move(*rows));
    return {};
  }

  bool finished() const override { return finished_; }
  Bookmark bookmark() const override { return bookmark_; }
  const File& file() const override { return file_; }

  uint64_t bytes_read() const override {
    return finished_ ? size()
                     : static_cast<uint64_t>(stream_->progress() * static_cast<double>(size()));
  }

 private:
  uint64_t size() const { return bookmark_.offset; }

  Status Start() {
    if (resumable_ && bookmark_.hash.empty()) {
      HR_ASSIGN(bookmark_.hash, HashFile(file_, size()));
    }
    HR_ASSIGN(stream_, OpenStream(file_, format_));
    // Columns that were not there when the file was included must not be dropped.
    const Result<SchemaPtr> plain = PlainSchema(*stream_->schema());
    const Result<SchemaPtr> both = plain.ok() ? Unify(schema_, *plain) : plain;
    if (!both.ok() || !(*both)->Equals(*schema_))
      return Failed("{} changed during the run", file_.name());
    to_skip_ = bookmark_.records - stream_->SkipSome(bookmark_.records);
    return {};
  }

  Result<BatchPtr> Take(size_t max_records) {
    while (!stored_ || taken_ == stored_->num_rows()) {
      stored_.reset();
      HR_ASSIGN(const BatchPtr next, stream_->Next());
      if (!next) {
        finished_ = true;
        return EmptyBatch(schema_);
      }
      // Later stages trust offsets and text.
      HR_TRY(FromArrow(next->ValidateFull()));
      HR_ASSIGN(const BatchPtr whole, WithPartition(next, partition_, *schema_));
      HR_ASSIGN(stored_, Conform(whole, schema_));
      taken_ = static_cast<int64_t>(std::min<uint64_t>(to_skip_, stored_->num_rows()));
      to_skip_ -= taken_;
      const size_t parts = std::max<size_t>(1, SizeOf(*stored_) / kBatchBytes);
      rows_per_batch_ = (stored_->num_rows() + parts - 1) / parts;
    }
    BatchPtr rows =
        stored_->Slice(taken_, static_cast<int64_t>(std::min(max_records, rows_per_batch_)));
    taken_ += rows->num_rows();
    return rows;
  }

  File file_;
  Format format_;
  SchemaPtr schema_;
  bool resumable_;
  std::string partition_;
  std::string head_;
  Bookmark bookmark_;
  std::unique_ptr<RowStream> stream_;
  uint64_t to_skip_ = 0;
  bool finished_ = false;

  // The file's batch that is being handed out:
  BatchPtr stored_;
  int64_t taken_ = 0;
  size_t rows_per_batch_ = 0;
};

class FileSet final : public RowFileSet {
 public:
  Status Include(File file, Format format, const std::string& partition) override {
    HR_ASSIGN(const auto stream, OpenStream(file, format));
    const Result<SchemaPtr> plain = PlainSchema(*stream->schema());
    if (!plain.ok()) return CannotRead(file, plain.error());
    const Result<SchemaPtr> unified = Unify(schema_, *plain);
    if (!unified.ok()) {
      return Failed("{} does not match the files before it: {}", file.name(),
                    unified.error().message)
          .Hint("read such files in separate runs, and cast the column in one of them");
    }
    schema_ = *unified;
    partitions_.Include(partition, stream->Note(kPartitionTypes));
    complete_ = partitions_.AddTo(schema_);
    return {};
  }

  Result<std::unique_ptr<BatchReader>> Open(File file, Format format, bool resumable,
                                            const std::string& partition) override {
    HR_ASSIGN(const struct stat info, file.Stat());
    return std::make_unique<RowReader>(std::move(file), format, complete_, info.st_size, resumable,
                                       partition);
  }

 private:
  SchemaPtr schema_ = arrow::schema(arrow::FieldVector());
  PartitionTypes partitions_;
  /// With the partition columns.
  SchemaPtr complete_ = schema_;
};

}  // namespace

std::unique_ptr<RowFileSet> NewRowFileSet() { return std::make_unique<FileSet>(); }

size_t SizeOf(const arrow::RecordBatch& batch) {
  const arrow::Result<int64_t> referenced = arrow::util::ReferencedBufferSize(batch);
  return referenced.ok() ? *referenced : arrow::util::TotalBufferSize(batch);
}

}  // namespace headrace
