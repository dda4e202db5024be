#include <arrow/api.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/limits.h"
#include "rows/formats/parquet.h"
#include "rows/formats/row_reader.h"

namespace headrace {
namespace {

/// The file does not say how large rows are once decoded, so batches start small and then adapt.
constexpr int64_t kFirstBatchRows = 64;
constexpr int64_t kColumnBufferBytes = int64_t{64} << 10;

class ParquetStream final : public RowStream {
 public:
  ParquetStream(std::unique_ptr<parquet::arrow::FileReader> file, SchemaPtr schema,
                std::vector<int> leaves)
      : file_(std::move(file)),
        metadata_(file_->parquet_reader()->metadata()),
        schema_(std::move(schema)),
        leaves_(std::move(leaves)) {}

  SchemaPtr schema() const override { return schema_; }

  std::string Note(std::string_view key) const override {
    const auto& footer = metadata_->key_value_metadata();
    return footer ? footer->Get(key).ValueOr("") : "";
  }

  uint64_t SkipSome(uint64_t rows) override {
    for (; first_group_ < file_->num_row_groups(); ++first_group_) {
      const uint64_t size = metadata_->RowGroup(first_group_)->num_rows();
      if (size > rows - rows_read_) break;
      rows_read_ += size;
    }
    return rows_read_;
  }

  Result<BatchPtr> Next() override {
    if (!batches_) {
      std::vector<int> groups(file_->num_row_groups() - first_group_);
      std::iota(groups.begin(), groups.end(), first_group_);
      HR_ASSIGN(batches_, FromArrow(file_->GetRecordBatchReader(groups, leaves_)));
    }
    HR_ASSIGN(BatchPtr batch, FromArrow(batches_->Next()));
    if (!batch) {
      if (rows_read_ >= static_cast<uint64_t>(metadata_->num_rows())) return nullptr;
      return Failed("it is damaged: it has {} of its {} rows", rows_read_, metadata_->num_rows());
    }
    rows_read_ += batch->num_rows();
    const size_t fitting = batch->num_rows() * kBatchBytes / (SizeOf(*batch) + 1);
    file_->set_batch_size(static_cast<int64_t>(std::clamp<size_t>(fitting, 1, kBatchRecords)));
    return batch;
  }

  double progress() const override {
    return static_cast<double>(rows_read_) /
           static_cast<double>(std::max<uint64_t>(rows_read_, metadata_->num_rows()) + 1);
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  SchemaPtr schema_;
  std::vector<int> leaves_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int first_group_ = 0;
  uint64_t rows_read_ = 0;
};

Result<std::unique_ptr<RowStream>> Open(const ArrowInput& input,
                                        const std::function<bool(const arrow::Field&)>& wanted,
                                        bool uses_threads) {
  // Pages are read as they are needed, since a row group can be larger than memory.
  parquet::ReaderProperties pages;
  pages.enable_buffered_stream();
  pages.set_buffer_size(kColumnBufferBytes);
  pages.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties columns;
  columns.set_pre_buffer(false);
  columns.set_use_threads(uses_threads);
  columns.set_batch_size(kFirstBatchRows);
  columns.set_arrow_extensions_enabled(true);
  // In nanoseconds, the year 9999 that warehouses use for "never" would wrap around.
  columns.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);

  parquet::arrow::FileReaderBuilder builder;
  HR_TRY(FromArrow(builder.Open(input, pages)));
  HR_ASSIGN(auto file, FromArrow(builder.properties(columns)->Build()));
  SchemaPtr schema;
  HR_TRY(FromArrow(file->GetSchema(&schema)));
  const parquet::SchemaDescriptor& stored = *file->parquet_reader()->metadata()->schema();
  arrow::FieldVector fields;
  std::set<const parquet::schema::Node*> roots;
  for (int i = 0; i < schema->num_fields(); ++i) {
    if (!wanted(*schema->field(i))) continue;
    fields.push_back(schema->field(i));
    roots.insert(stored.group_node()->field(i).get());
  }
  std::vector<int> leaves;
  for (int leaf = 0; leaf < stored.num_columns(); ++leaf) {
    if (roots.contains(stored.GetColumnRoot(leaf))) leaves.push_back(leaf);
  }
  return std::make_unique<ParquetStream>(std::move(file), arrow::schema(std::move(fields)),
                                         std::move(leaves));
}

}  // namespace

Result<std::unique_ptr<RowStream>> OpenParquet(const ArrowInput& input) {
  const auto is_real = [](const arrow::Field& field) {
    return field.name() != kParquetPlaceholder || field.type()->id() != arrow::Type::NA;
  };
  return Open(input, is_real, /*uses_threads=*/true);
}

Result<std::unique_ptr<RowStream>> OpenParquetColumns(
    const ArrowInput& input, const std::function<bool(const arrow::Field&)>& wanted) {
  return Open(input, wanted, /*uses_threads=*/false);
}

}  // namespace headrace
