// Arrow's own format, as a file and as a stream.

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/compression.h>

#include "rows/formats/row_reader.h"
#include "rows/formats/row_writer.h"

namespace headrace {
namespace {

constexpr std::string_view kFileMagic = "ARROW1";

class IpcFile final : public RowStream {
 public:
  explicit IpcFile(std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader)
      : reader_(std::move(reader)) {}

  SchemaPtr schema() const override { return reader_->schema(); }
  double progress() const override { return next_ / (reader_->num_record_batches() + 1.0); }

  Result<BatchPtr> Next() override {
    if (next_ == reader_->num_record_batches()) return nullptr;
    return FromArrow(reader_->ReadRecordBatch(next_++));
  }

 private:
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  int next_ = 0;
};

class IpcStream final : public RowStream {
 public:
  IpcStream(ArrowInput input, std::shared_ptr<arrow::RecordBatchReader> reader)
      : input_(std::move(input)), reader_(std::move(reader)) {}

  SchemaPtr schema() const override { return reader_->schema(); }

  double progress() const override {
    return static_cast<double>(input_->Tell().ValueOr(0)) /
           static_cast<double>(input_->GetSize().ValueOr(1));
  }

  Result<BatchPtr> Next() override {
    HR_ASSIGN(BatchPtr batch, FromArrow(reader_->Next()));
    if (!batch && progress() < 1) return Failed("more follows the end of its Arrow stream");
    return batch;
  }

 private:
  ArrowInput input_;
  std::shared_ptr<arrow::RecordBatchReader> reader_;
};

class IpcWriter final : public RowWriter {
 public:
  IpcWriter(File file, const FileLayout& layout) : RowWriter(std::move(file), layout) {}
  ~IpcWriter() override { CloseOutput(); }

 private:
  Status Start(const SchemaPtr& schema) override {
    arrow::ipc::IpcWriteOptions options;
    if (layout().compression == Compression::kZstd) {
      HR_ASSIGN(options.codec, FromArrow(arrow::util::Codec::Create(arrow::Compression::ZSTD)));
    }
    HR_ASSIGN(writer_, FromArrow(layout().is_stream
                                     ? arrow::ipc::MakeStreamWriter(output(), schema, options)
                                     : arrow::ipc::MakeFileWriter(output(), schema, options)));
    return {};
  }

  Status Append(const BatchPtr& batch) override {
    return FromArrow(writer_->WriteRecordBatch(*batch));
  }
  Status End() override { return FromArrow(writer_->Close()); }

  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

}  // namespace

Result<std::unique_ptr<RowStream>> OpenIpc(const ArrowInput& input) {
  HR_ASSIGN(const auto start, FromArrow(input->ReadAt(0, kFileMagic.size())));
  if (std::string_view(*start) == kFileMagic) {
    HR_ASSIGN(auto reader, FromArrow(arrow::ipc::RecordBatchFileReader::Open(input)));
    return std::make_unique<IpcFile>(std::move(reader));
  }
  // Each message of a stream begins so. Arrow would take any other bytes for a length.
  if (!std::string_view(*start).starts_with("\xFF\xFF\xFF\xFF"))
    return Failed("it is neither an Arrow file nor an Arrow stream");
  HR_TRY(FromArrow(input->Seek(0)));
  HR_ASSIGN(auto reader, FromArrow(arrow::ipc::RecordBatchStreamReader::Open(input)));
  return std::make_unique<IpcStream>(input, std::move(reader));
}

std::unique_ptr<FileWriter> NewIpcWriter(File file, const FileLayout& layout) {
  return std::make_unique<IpcWriter>(std::move(file), layout);
}

}  // namespace headrace
