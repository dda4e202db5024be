#pragma once

// Reading and writing a table's Parquet files.

#include "rows/formats/parquet_encoder.h"
#include "rows/formats/row_reader.h"
#include "tables/table_log.h"

namespace headrace::tables {

/// `path` is as in DataFile.
Result<ArrowInput> OpenInput(const TableLog& log, const std::string& path);

/// The rows of one file in the columns of `wanted`, which are among the layout's and the format's
/// own. Columns are matched by id or else by name. One that the file lacks is null, or the value of
/// its partition.
Result<std::unique_ptr<RowStream>> OpenDataFile(const TableLog& log, const TableLayout& layout,
                                                const DataFile& file, const SchemaPtr& wanted);
Result<arrow::RecordBatchVector> ReadDataFile(const TableLog& log, const TableLayout& layout,
                                              const DataFile& file, const SchemaPtr& wanted);

Status ForEachBatch(const TableLog& log, const TableLayout& layout, const DataFile& file,
                    const SchemaPtr& wanted, const std::function<Status(const BatchPtr&)>& take);

/// The columns of a data file: the format's own, and then the table's.
SchemaPtr FileSchema(const TableLog& log, const TableLayout& layout);

/// Writes one Parquet file to a store, and describes it.
class ParquetUpload {
 public:
  /// `file` has its path.
  static Result<std::unique_ptr<ParquetUpload>> Start(Store& store, DataFile file, SchemaPtr schema,
                                                      ParquetSettings settings);

  const DataFile& file() const { return file_; }
  /// Of what has been encoded, which lags behind what has been given.
  uint64_t bytes() const;
  Status Write(const BatchPtr& rows);
  /// The file is then durable.
  Result<FilePtr> Finish();

 private:
  class Output;

  DataFile file_;
  SchemaPtr schema_;
  std::shared_ptr<Output> output_;
  std::unique_ptr<ParquetEncoder> encoder_;
};

/// Writes one data file, with the format's own columns.
class DataFileWriter {
 public:
  /// `log` and `layout` must outlive it. `replaces` is as in NewFile.
  static Result<std::unique_ptr<DataFileWriter>> Start(
      const TableLog& log, const TableLayout& layout, const std::string& ticket,
      const std::vector<Value>& partition, const DataFile* replaces, ParquetSettings settings);

  const DataFile& file() const { return upload_->file(); }
  uint64_t bytes() const { return upload_->bytes(); }
  /// `rows` has the layout's columns if they are new, and FileSchema if they are carried over from
  /// another file. Returns them as they are stored.
  Result<BatchPtr> Write(const BatchPtr& rows);
  Result<FilePtr> Finish() { return upload_->Finish(); }

 private:
  DataFileWriter(const TableLog& log, const TableLayout& layout)
      : log_(log), layout_(layout), schema_(FileSchema(log, layout)) {}

  const TableLog& log_;
  const TableLayout& layout_;
  SchemaPtr schema_;
  std::unique_ptr<ParquetUpload> upload_;
  /// With the format's constants, which are cheapest to encode as dictionaries of one value.
  SchemaPtr encoded_schema_;
  arrow::ArrayVector constants_;
};

/// Copies the rows of `files`, which share a partition, to one new file.
Result<FilePtr> CopyRows(const TableLog& log, const TableLayout& layout, const std::string& ticket,
                         std::span<const FilePtr> files, const ParquetSettings& settings);

}  // namespace headrace::tables
