#include "rows/formats/row_writer.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include "core/limits.h"
#include "rows/formats/conform.h"
#include "rows/formats/row_reader.h"

namespace headrace {

class RowWriter::Output final : public arrow::io::OutputStream {
 public:
  explicit Output(RowWriter& writer) : writer_(&writer) {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    const std::string_view bytes(static_cast<const char*>(data), size);
    if (writer_ != nullptr && failure_.ok()) failure_ = writer_->WritePieces({&bytes, 1});
    position_ += size;
    return failure_.ok() ? arrow::Status::OK() : arrow::Status::IOError(failure_.error().message);
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return false; }

  arrow::Status Close() override {
    writer_ = nullptr;
    return arrow::Status::OK();
  }

  const headrace::Status& failure() const { return failure_; }

 private:
  RowWriter* writer_;
  int64_t position_ = 0;
  headrace::Status failure_;
};

RowWriter::RowWriter(File file, const FileLayout& layout)
    : FileWriter(std::move(file), Compression::kNone),
      layout_(layout),
      output_(std::make_shared<Output>(*this)),
      given_(arrow::schema(arrow::FieldVector())) {}

RowWriter::~RowWriter() = default;

std::shared_ptr<arrow::io::OutputStream> RowWriter::output() const { return output_; }

void RowWriter::CloseOutput() { std::ignore = output_->Close(); }

Status RowWriter::StartWith(File earlier) {
  earlier_ = std::move(earlier);
  return {};
}

bool RowWriter::Suits(const Chunk& chunk) const {
  return chunk.rows->batch()->schema()->Equals(*given_);
}

Status RowWriter::Write(const Chunk& chunk) {
  if (!chunk.rows || (stored_ && chunk.records == 0)) return {};
  return Explain([&] { return Add(chunk); });
}

Status RowWriter::Finish() {
  return Explain([&] {
    if (!stored_) HR_TRY(Settle());
    return End();
  });
}

Status RowWriter::Add(const Chunk& chunk) {
  const BatchPtr& batch = chunk.rows->batch();
  const bool is_new = !Suits(chunk);
  given_ = batch->schema();
  if (chunk.records == 0) return {};
  if (!stored_) {
    HR_TRY(Settle());
  } else if (is_new) {
    HR_ASSIGN(const SchemaPtr both, Unify(stored_, Storable(given_)));
    for (const auto& field : both->fields()) {
      if (const auto stored = stored_->GetFieldByName(field->name());
          !stored || !stored->type()->Equals(field->type())) {
        return Failed("the column `{}` is new or wider in later rows than in the first",
                      field->name())
            .Hint("write to a folder, where such rows start another file");
      }
    }
    given_is_stored_ = Storable(given_)->Equals(*stored_);
  }
  if (given_is_stored_ && chunk.owned) return AppendEncoded(chunk);
  HR_ASSIGN(const BatchPtr rows, Conform(batch, stored_));
  return Append(rows);
}

Status RowWriter::Settle() {
  const SchemaPtr storable = Storable(given_);
  stored_ = storable;
  std::unique_ptr<BatchReader> reader;
  Batch batch;
  if (earlier_.is_open()) {
    const std::unique_ptr<RowFileSet> files = NewRowFileSet();
    HR_ASSIGN(File copy, File::Duplicate(earlier_.fd(), earlier_.name()));
    HR_TRY(files->Include(std::move(copy), layout_.format, ""));
    HR_ASSIGN(reader, files->Open(std::move(earlier_), layout_.format, /*resumable=*/false, ""));
    HR_TRY(reader->Read(kBatchRecords, batch));
    HR_ASSIGN(stored_, Unify(Storable(batch.records.rows->batch()->schema()), storable));
  }
  given_is_stored_ = storable->Equals(*stored_);
  HR_TRY(Start(stored_));
  while (reader && !reader->finished()) {
    HR_ASSIGN(const BatchPtr rows, Conform(batch.records.rows->batch(), stored_));
    HR_TRY(Append(rows));
    HR_TRY(reader->Read(kBatchRecords, batch));
  }
  return {};
}

Status RowWriter::Explain(const std::function<Status()>& action) {
  Status status = Guarded("its encoder failed", action);
  HR_TRY(output_->failure());
  if (status.ok() || status.error().message.starts_with("cannot ")) return status;
  Error error = status.error();
  error.message = fmt::format("cannot write {}: {}", file().name(), error.message);
  return error;
}

}  // namespace headrace
