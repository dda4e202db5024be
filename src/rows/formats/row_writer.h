#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>

#include "formats/row_formats.h"
#include "rows/arrow_rows.h"

namespace headrace {

/// What the writers of binary formats share. A file's columns are settled by its first rows, with
/// those of the file that it continues; later rows must fit them.
class RowWriter : public FileWriter {
 public:
  ~RowWriter() override;

  Status StartWith(File earlier) final;
  bool Suits(const Chunk& chunk) const final;
  Status Write(const Chunk& chunk) final;
  Status Finish() final;

 protected:
  RowWriter(File file, const FileLayout& layout);

  const FileLayout& layout() const { return layout_; }
  /// The columns of the last chunk.
  const arrow::Schema& given() const { return *given_; }
  /// The file, for Arrow's writers.
  std::shared_ptr<arrow::io::OutputStream> output() const;
  /// Drops further output. Arrow's writers end their file when destroyed, which would make one that
  /// was abandoned look complete.
  void CloseOutput();

  /// The schema in which the format can hold rows of this one.
  virtual SchemaPtr Storable(const SchemaPtr& schema) const { return schema; }
  // Given Storable schemas and rows:
  virtual Status Start(const SchemaPtr& schema) = 0;
  virtual Status Append(const BatchPtr& batch) = 0;
  virtual Status End() = 0;
  /// Instead of Append, for a chunk that has the file's schema and was encoded in advance.
  virtual Status AppendEncoded(const Chunk& chunk) { return WritePieces(chunk.pieces); }

 private:
  class Output;

  Status Settle();
  Status Add(const Chunk& chunk);
  /// Reports a failure of the file itself in our words, and any other with the file's name.
  Status Explain(const std::function<Status()>& action);

  FileLayout layout_;
  std::shared_ptr<Output> output_;
  File earlier_;
  /// Of the last chunk.
  SchemaPtr given_;
  /// Null until it is settled.
  SchemaPtr stored_;
  bool given_is_stored_ = false;
};

std::unique_ptr<FileWriter> NewParquetWriter(File file, const FileLayout& layout);
std::unique_ptr<FileWriter> NewIpcWriter(File file, const FileLayout& layout);
std::unique_ptr<FileWriter> NewAvroWriter(File file, const FileLayout& layout);
std::unique_ptr<FileWriter> NewCsvWriter(File file, const FileLayout& layout);

// The bytes of some rows, for the formats in which batches can be encoded apart.
Result<std::string> EncodeAvroBlock(const BatchPtr& batch, const FileLayout& layout);
Result<std::string> EncodeCsvRows(const BatchPtr& batch, const FileLayout& layout);

}  // namespace headrace
