#include "tables/data_files.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <cmath>

#include "tables/partitions.h"

namespace headrace::tables {
namespace {

/// Longer bounds would swell the table's metadata.
constexpr size_t kMaxBoundBytes = 128;

Value BoundOf(const parquet::ByteArray& bytes) {
  return bytes.len > kMaxBoundBytes
             ? Value()
             : Value(std::string(reinterpret_cast<const char*>(bytes.ptr), bytes.len));
}

template <typename Number>
Value BoundOf(Number number) {
  return std::isfinite(number) ? Value(number) : Value();
}

template <typename Statistics>
std::pair<Value, Value> TypedBounds(const parquet::Statistics& statistics) {
  const auto& typed = static_cast<const Statistics&>(statistics);
  return {BoundOf(typed.min()), BoundOf(typed.max())};
}

std::pair<Value, Value> BoundsOf(const parquet::Statistics& statistics) {
  if (!statistics.HasMinMax()) return {};
  switch (statistics.physical_type()) {
    case parquet::Type::BOOLEAN:
      return TypedBounds<parquet::BoolStatistics>(statistics);
    case parquet::Type::INT32:
      return TypedBounds<parquet::Int32Statistics>(statistics);
    case parquet::Type::INT64:
      return TypedBounds<parquet::Int64Statistics>(statistics);
    case parquet::Type::FLOAT:
      return TypedBounds<parquet::FloatStatistics>(statistics);
    case parquet::Type::DOUBLE:
      return TypedBounds<parquet::DoubleStatistics>(statistics);
    case parquet::Type::BYTE_ARRAY:
      return TypedBounds<parquet::ByteArrayStatistics>(statistics);
    default:
      return {};
  }
}

ColumnStats StatsOf(const parquet::FileMetaData& footer, int column) {
  ColumnStats stats{.nulls = 0};
  bool has_values = false;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const auto chunk = footer.RowGroup(group)->ColumnChunk(column);
    const std::shared_ptr<parquet::Statistics> known = chunk->statistics();
    if (!known || !known->HasNullCount()) return {};
    stats.nulls += known->null_count();
    if (known->null_count() == chunk->num_values()) continue;
    const std::pair<Value, Value> bounds = BoundsOf(*known);
    const bool is_first = !std::exchange(has_values, true);
    if (is_first || bounds.first.is_null() || (!stats.min.is_null() && bounds.first < stats.min))
      stats.min = bounds.first;
    if (is_first || bounds.second.is_null() || (!stats.max.is_null() && bounds.second > stats.max))
      stats.max = bounds.second;
  }
  return stats;
}

}  // namespace

class ParquetUpload::Output final : public arrow::io::OutputStream {
 public:
  explicit Output(std::unique_ptr<Upload> upload) : upload_(std::move(upload)) {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    const std::string_view bytes(static_cast<const char*>(data), size);
    position_ += size;
    if (waiting_.size() + bytes.size() > kWaitingBytes) {
      Send(bytes);
    } else {
      waiting_ += bytes;
    }
    return failure_.ok() ? arrow::Status::OK() : arrow::Status::IOError(failure_.error().message);
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return false; }
  arrow::Status Close() override { return arrow::Status::OK(); }

  /// Prefers the file's own failure, which has a hint, to the library's account of it.
  headrace::Status Explain(const headrace::Status& status) const {
    return failure_.ok() ? status : failure_;
  }

  headrace::Status Finish() {
    Send("");
    HR_TRY(failure_);
    return upload_->Finish();
  }

 private:
  /// A small file is then one write.
  static constexpr size_t kWaitingBytes = size_t{64} << 10;

  void Send(std::string_view more) {
    if (failure_.ok())
      failure_ = upload_->file().Write(std::array<std::string_view, 2>{waiting_, more});
    waiting_.clear();
  }

  std::unique_ptr<Upload> upload_;
  std::string waiting_;
  int64_t position_ = 0;
  headrace::Status failure_;
};

Result<std::unique_ptr<ParquetUpload>> ParquetUpload::Start(Store& store, DataFile file,
                                                            SchemaPtr schema,
                                                            ParquetSettings settings) {
  auto started = std::make_unique<ParquetUpload>();
  HR_ASSIGN(std::unique_ptr<Upload> upload, store.Create(file.path));
  started->file_ = std::move(file);
  started->file_.rows = 0;
  started->schema_ = std::move(schema);
  started->output_ = std::make_shared<Output>(std::move(upload));
  settings.is_for_table = true;
  started->encoder_ =
      std::make_unique<ParquetEncoder>(started->output_, started->schema_, std::move(settings));
  return started;
}

uint64_t ParquetUpload::bytes() const { return *output_->Tell(); }

Status ParquetUpload::Write(const BatchPtr& rows) {
  file_.rows += rows->num_rows();
  if (rows->num_rows() == 0) return {};
  return output_->Explain(Guarded("cannot encode Parquet", [&] { return encoder_->Append(rows); }));
}

Result<FilePtr> ParquetUpload::Finish() {
  const auto finished = Guarded("cannot encode Parquet", [&] { return encoder_->Finish(); });
  HR_TRY(output_->Explain(finished.status()));
  HR_TRY(output_->Finish());
  const parquet::FileMetaData& footer = **finished;
  file_.bytes = static_cast<int64_t>(bytes());
  for (int column = 0; column < footer.num_columns(); ++column) {
    const parquet::schema::Node& root = *footer.schema()->GetColumnRoot(column);
    const TypePtr& type = schema_->GetFieldByName(root.name())->type();
    if (root.is_primitive() && type->id() != arrow::Type::BINARY)
      file_.stats[root.name()] = StatsOf(footer, column);
  }
  return std::make_shared<const DataFile>(file_);
}

SchemaPtr FileSchema(const TableLog& log, const TableLayout& layout) {
  arrow::FieldVector fields = log.MetaFields();
  if (fields.empty()) return layout.schema;
  fields.insert(fields.end(), layout.schema->fields().begin(), layout.schema->fields().end());
  return arrow::schema(std::move(fields));
}

Result<std::unique_ptr<DataFileWriter>> DataFileWriter::Start(
    const TableLog& log, const TableLayout& layout, const std::string& ticket,
    const std::vector<Value>& partition, const DataFile* replaces, ParquetSettings settings) {
  std::unique_ptr<DataFileWriter> writer(new DataFileWriter(log, layout));
  const std::string folder = PartitionFolder(layout, partition);
  HR_ASSIGN(DataFile file, log.NameFile({layout, ticket, partition, folder, replaces}));
  settings.footer = log.Footer(layout);
  settings.stores_decimals_as_integers = log.stores_decimals_as_integers();
  arrow::FieldVector fields = writer->schema_->fields();
  for (const auto& [name, text] : log.MetaConstants(file)) {
    fields.insert(fields.end() - layout.schema->num_fields(),
                  arrow::field(name, arrow::dictionary(arrow::int8(), arrow::utf8())));
    HR_ASSIGN(writer->constants_.emplace_back(), ArrayOf(text, arrow::utf8()));
  }
  writer->encoded_schema_ = arrow::schema(std::move(fields));
  HR_ASSIGN(writer->upload_, ParquetUpload::Start(*log.store(), std::move(file),
                                                  writer->encoded_schema_, std::move(settings)));
  return writer;
}

Result<BatchPtr> DataFileWriter::Write(const BatchPtr& rows) {
  arrow::ArrayVector columns = rows->columns();
  const arrow::ArrayVector carried(columns.begin(), columns.end() - layout_.schema->num_fields());
  columns.erase(columns.begin(), columns.begin() + std::ssize(carried));
  HR_ASSIGN(const arrow::ArrayVector meta,
            log_.MetaColumns(layout_, file(),
                             *arrow::RecordBatch::Make(layout_.schema, rows->num_rows(), columns),
                             file().rows, carried));
  columns.insert(columns.begin(), meta.begin(), meta.end());
  BatchPtr stored = arrow::RecordBatch::Make(schema_, rows->num_rows(), columns);
  for (const ArrayPtr& constant : constants_) {
    const auto zeros = std::make_shared<arrow::Int8Array>(
        rows->num_rows(), arrow::Buffer::FromVector(std::vector<int8_t>(rows->num_rows())));
    columns.insert(columns.end() - layout_.schema->num_fields(),
                   std::make_shared<arrow::DictionaryArray>(
                       arrow::dictionary(arrow::int8(), arrow::utf8()), zeros, constant));
  }
  HR_TRY(upload_->Write(
      arrow::RecordBatch::Make(encoded_schema_, rows->num_rows(), std::move(columns))));
  return stored;
}

Result<FilePtr> CopyRows(const TableLog& log, const TableLayout& layout, const std::string& ticket,
                         std::span<const FilePtr> files, const ParquetSettings& settings) {
  HR_ASSIGN(const auto writer, DataFileWriter::Start(log, layout, ticket, files.front()->partition,
                                                     nullptr, settings));
  for (const FilePtr& file : files) {
    HR_TRY(ForEachBatch(log, layout, *file, FileSchema(log, layout),
                        [&](const BatchPtr& rows) { return writer->Write(rows).status(); }));
  }
  return writer->Finish();
}

}  // namespace headrace::tables
