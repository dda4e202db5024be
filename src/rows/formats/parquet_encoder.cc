#include "rows/formats/parquet_encoder.h"

#include <arrow/api.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "rows/formats/row_reader.h"

namespace headrace {
namespace {

using arrow::Type;
using Properties = parquet::WriterProperties::Builder;

constexpr int64_t kRowGroupRows = int64_t{1} << 20;
/// The rows from which encodings are chosen.
constexpr size_t kSampleBytes = size_t{2} << 20;
constexpr size_t kSampleValues = 4096;

/// In the order of Parquet's columns.
void CollectLeaves(const ArrayPtr& array, arrow::ArrayVector& leaves) {
  if (array->type_id() == Type::STRUCT) {
    for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(*array).fields())
      CollectLeaves(field, leaves);
  } else if (array->type_id() == Type::LIST || array->type_id() == Type::MAP) {
    CollectLeaves(static_cast<const arrow::ListArray&>(*array).values(), leaves);
  } else if (array->type_id() == Type::EXTENSION) {
    leaves.push_back(static_cast<const arrow::ExtensionArray&>(*array).storage());
  } else {
    leaves.push_back(array);
  }
}

/// What a column's first values say of the rest.
class ColumnSample {
 public:
  void Add(const arrow::Array& leaf) {
    const int width = leaf.type()->byte_width();
    const bool is_text = leaf.type_id() == Type::STRING || leaf.type_id() == Type::BINARY;
    if (!is_text && width <= 0) return;
    for (int64_t i = 0; i < leaf.length() && values_ < kSampleValues; ++i) {
      if (leaf.IsNull(i)) continue;
      ++values_;
      distinct_.insert(
          is_text ? static_cast<const arrow::BinaryArray&>(leaf).GetView(i)
                  : std::string_view(leaf.data()->GetValues<char>(1, (leaf.offset() + i) * width),
                                     width));
    }
  }

  /// Whether a dictionary would cost time and save little.
  bool is_varied() const { return values_ >= 100 && distinct_.size() * 4 > values_ * 3; }

 private:
  size_t values_ = 0;
  std::unordered_set<std::string_view> distinct_;
};

void ChooseEncodings(const parquet::SchemaDescriptor& columns,
                     const arrow::RecordBatchVector& batches, bool may_use_deltas, Properties& properties) {
  std::vector<arrow::ArrayVector> leaves(batches.size());
  for (size_t i = 0; i < batches.size(); ++i) {
    for (const ArrayPtr& column : batches[i]->columns()) CollectLeaves(column, leaves[i]);
  }
  // Settings go by dotted path, which a column `a.b` shares with the field `b` of `a`.
  std::multiset<std::string> paths;
  for (int i = 0; i < columns.num_columns(); ++i)
    paths.insert(columns.Column(i)->path()->ToDotString());
  for (int index = 0; index < columns.num_columns(); ++index) {
    ColumnSample sample;
    for (const arrow::ArrayVector& batch : leaves) sample.Add(*batch.at(index));
    const parquet::ColumnDescriptor& column = *columns.Column(index);
    const std::string path = column.path()->ToDotString();
    if (!sample.is_varied() || paths.count(path) > 1) continue;
    properties.disable_dictionary(path);
    if (may_use_deltas && (column.physical_type() == parquet::Type::INT32 ||
        column.physical_type() == parquet::Type::INT64)) {
      properties.encoding(path, parquet::Encoding::DELTA_BINARY_PACKED);
    }
  }
}

arrow::Compression::type CodecFor(Compression compression) {
  switch (compression) {
    case Compression::kGzip:
      return arrow::Compression::GZIP;
    case Compression::kZstd:
      return arrow::Compression::ZSTD;
    case Compression::kSnappy:
      return arrow::Compression::SNAPPY;
    case Compression::kNone:
      break;
  }
  return arrow::Compression::UNCOMPRESSED;
}

}  // namespace

ParquetEncoder::ParquetEncoder(std::shared_ptr<arrow::io::OutputStream> output, SchemaPtr schema, ParquetSettings settings)
    : output_(std::move(output)), schema_(std::move(schema)), settings_(std::move(settings)) {}

ParquetEncoder::~ParquetEncoder() = default;

Status ParquetEncoder::Append(const BatchPtr& rows) {
  if (writer_) return Encode(*rows);
  sample_.push_back(rows);
  sample_bytes_ += SizeOf(*rows) + rows->num_rows();
  return sample_bytes_ >= std::min<uint64_t>(kSampleBytes, settings_.row_group_bytes) ? OpenWriter() : Status();
}

Result<std::shared_ptr<parquet::FileMetaData>> ParquetEncoder::Finish() {
  if (!writer_) HR_TRY(OpenWriter());
  if (!settings_.footer.empty()) {
    const auto footer = std::make_shared<arrow::KeyValueMetadata>();
    for (const auto& [key, value] : settings_.footer) footer->Append(key, value);
    HR_TRY(FromArrow(writer_->AddKeyValueMetadata(footer)));
  }
  HR_TRY(FromArrow(writer_->Close()));
  return writer_->metadata();
}

Status ParquetEncoder::OpenWriter() {
  parquet::ArrowWriterProperties::Builder for_arrow;
  if (!settings_.is_for_table) for_arrow.store_schema();
  const auto arrow_properties = for_arrow.set_use_threads(settings_.uses_threads)->build();
  Properties properties;
  properties.compression(CodecFor(settings_.compression))
      ->max_row_group_length(kRowGroupRows)
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (settings_.stores_decimals_as_integers) properties.enable_store_decimal_as_integer();
  // Arrow's default for gzip is its slowest level.
  if (settings_.compression == Compression::kGzip) properties.compression_level(3);
  std::shared_ptr<parquet::SchemaDescriptor> columns;
  HR_TRY(FromArrow(parquet::arrow::ToParquetSchema(schema_.get(), *properties.build(), *arrow_properties, &columns)));
  ChooseEncodings(*columns, sample_, !settings_.is_for_table, properties);
  HR_ASSIGN(writer_, FromArrow(parquet::arrow::FileWriter::Open(*schema_, arrow::default_memory_pool(), output_, properties.build(), arrow_properties)));
  for (const BatchPtr& batch : std::exchange(sample_, {})) HR_TRY(Encode(*batch));
  return {};
}

Status ParquetEncoder::Encode(const arrow::RecordBatch& batch) {
  if (group_bytes_ >= settings_.row_group_bytes || (group_rows_ > 0 && group_rows_ + batch.num_rows() > kRowGroupRows)) {
    HR_TRY(FromArrow(writer_->NewBufferedRowGroup()));
    group_bytes_ = 0;
    group_rows_ = 0;
  }
  group_bytes_ += SizeOf(batch);
  group_rows_ += batch.num_rows();
  return FromArrow(writer_->WriteRecordBatch(batch));
}

}  // namespace headrace
