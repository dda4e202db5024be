#include "rows/formats/parquet_encoder.h"

#include <arrow/api.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <arrow/util/compression.h>
#include <arrow/util/parallel.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <bit>

#include "core/limits.h"
#include "rows/formats/parquet_values.h"
#include "rows/formats/row_reader.h"

namespace headrace {
namespace {

constexpr int64_t kRowGroupRows = int64_t{1} << 20;
constexpr size_t kPageEntries = size_t{1} << 16;
constexpr size_t kMaxBoundBytes = 4096;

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

parquet::Encoding::type EncodingFor(ValueEncoder::Encoding encoding) {
  if (encoding == ValueEncoder::Encoding::kDictionary) return parquet::Encoding::RLE_DICTIONARY;
  return encoding == ValueEncoder::Encoding::kDelta ? parquet::Encoding::DELTA_BINARY_PACKED
                                                    : parquet::Encoding::PLAIN;
}

void AppendLevels(const std::vector<uint8_t>& levels, int highest, Bytes& page) {
  if (highest == 0) return;
  Bytes runs;
  AppendRuns<uint8_t>(levels, std::bit_width(static_cast<unsigned>(highest)), runs);
  page.AppendValue(static_cast<uint32_t>(runs.size()));
  page.Append(runs.view());
}

}  // namespace

struct ParquetEncoder::Library {
  std::shared_ptr<parquet::WriterProperties> properties;
  std::shared_ptr<parquet::SchemaDescriptor> columns;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer;
};

/// One column of the row group in hand, as compressed pages.
class ParquetEncoder::Chunk {
 public:
  Chunk(const parquet::ColumnDescriptor& column, const ParquetSettings& settings)
      : column_(&column),
        compression_(CodecFor(settings.compression)),
        values_(ValueEncoder::Make(column, settings.is_for_table)) {}

  void Add(const arrow::ArrayData& data, int64_t offset, const LevelSlots& slots) {
    const size_t first = definitions_.size();
    definitions_.insert(definitions_.end(), slots.definitions.begin(), slots.definitions.end());
    const auto highest = static_cast<uint8_t>(column_->max_definition_level());
    for (uint8_t& level : std::span(definitions_).subspan(first)) level = std::min(level, highest);
    repetitions_.insert(repetitions_.end(), slots.repetitions.begin(), slots.repetitions.end());
    nulls_ += std::ssize(slots.definitions) - std::ssize(slots.positions);
    values_->Add(data, offset, slots);
  }

  bool is_page_full() const {
    return definitions_.size() >= kPageEntries || values_->is_page_full();
  }

  Status EndPage() {
    if (definitions_.empty()) return {};
    thread_local Bytes page;
    page.Truncate(0);
    AppendLevels(repetitions_, column_->max_repetition_level(), page);
    AppendLevels(definitions_, column_->max_definition_level(), page);
    const parquet::Encoding::type encoding = EncodingFor(values_->TakePage(page));
    HR_ASSIGN(std::string packed, Compress(page.view()));
    pages_.push_back(std::make_unique<parquet::DataPageV1>(
        arrow::Buffer::FromString(std::move(packed)), definitions_.size(), encoding,
        parquet::Encoding::RLE, parquet::Encoding::RLE, page.size()));
    definitions_.clear();
    repetitions_.clear();
    return {};
  }

  /// After EndPage. Returns its size before compression.
  int64_t WriteTo(const std::shared_ptr<arrow::io::OutputStream>& output,
                  parquet::ColumnChunkMetaDataBuilder& metadata) {
    const ValueEncoder::Summary summary = values_->TakeSummary();
    const auto writer = parquet::PageWriter::Open(output, compression_, &metadata);
    int64_t bytes = 0;
    if (summary.dictionary)
      bytes += writer->WriteDictionaryPage(
          {summary.dictionary, summary.dictionary_size, parquet::Encoding::PLAIN});
    for (const auto& page : std::exchange(pages_, {})) bytes += writer->WriteDataPage(*page);
    parquet::EncodedStatistics statistics;
    statistics.set_null_count(std::exchange(nulls_, 0));
    if (summary.bounds) statistics.set_min(summary.bounds->first).set_max(summary.bounds->second);
    statistics.ApplyStatSizeLimits(kMaxBoundBytes);
    statistics.set_is_signed(column_->sort_order() == parquet::SortOrder::SIGNED);
    metadata.SetStatistics(statistics);
    // The footer's list of encodings comes from the pages themselves.
    writer->Close(summary.dictionary != nullptr, /*fallback=*/false);
    return bytes;
  }

 private:
  Result<std::string> Compress(std::string_view page) const {
    if (compression_ == arrow::Compression::UNCOMPRESSED) return std::string(page);
    // Arrow's default for gzip is its slowest level.
    const int level =
        compression_ == arrow::Compression::GZIP ? 3 : arrow::util::kUseDefaultCompressionLevel;
    HR_ASSIGN(const auto codec, FromArrow(arrow::util::Codec::Create(compression_, level)));
    const auto* bytes = reinterpret_cast<const uint8_t*>(page.data());
    const int64_t most = codec->MaxCompressedLen(std::ssize(page), bytes);
    thread_local Bytes room;
    room.Truncate(0);
    HR_ASSIGN(const int64_t size,
              FromArrow(codec->Compress(std::ssize(page), bytes, most,
                                        reinterpret_cast<uint8_t*>(room.Extend(most)))));
    return std::string(room.view().substr(0, size));
  }

  const parquet::ColumnDescriptor* column_;
  arrow::Compression::type compression_;
  std::unique_ptr<ValueEncoder> values_;
  std::vector<uint8_t> definitions_;
  std::vector<uint8_t> repetitions_;
  int64_t nulls_ = 0;
  std::vector<std::unique_ptr<parquet::DataPageV1>> pages_;
};

ParquetEncoder::ParquetEncoder(std::shared_ptr<arrow::io::OutputStream> output, SchemaPtr schema,
                               ParquetSettings settings)
    : output_(std::move(output)), schema_(std::move(schema)), settings_(std::move(settings)) {}

ParquetEncoder::~ParquetEncoder() = default;

Status ParquetEncoder::Start() {
  if (library_) return {};
  parquet::WriterProperties::Builder properties;
  properties.compression(CodecFor(settings_.compression));
  if (settings_.stores_decimals_as_integers) properties.enable_store_decimal_as_integer();
  auto library = std::make_unique<Library>(properties.build());
  HR_TRY(FromArrow(
      parquet::arrow::ToParquetSchema(schema_.get(), *library->properties, &library->columns)));
  library->footer = parquet::FileMetaDataBuilder::Make(library->columns.get(), library->properties);
  const parquet::schema::Node* root = nullptr;
  for (int i = 0; i < library->columns->num_columns(); ++i) {
    const parquet::ColumnDescriptor& column = *library->columns->Column(i);
    if (column.max_definition_level() >= LevelSlots::kDefined)
      return Failed("a column is nested too deeply for Parquet");
    if (std::exchange(root, library->columns->GetColumnRoot(i)) !=
        library->columns->GetColumnRoot(i))
      chunks_.emplace_back();
    chunks_.back().emplace_back(column, settings_);
  }
  library_ = std::move(library);
  return FromArrow(output_->Write("PAR1"));
}

Status ParquetEncoder::ForEachColumn(const std::function<Status(int)>& work) const {
  std::vector<Status> outcomes(chunks_.size());
  HR_TRY(FromArrow(arrow::internal::OptionalParallelFor(
      settings_.uses_threads && arrow::GetCpuThreadPoolCapacity() > 2,
      static_cast<int>(chunks_.size()), [&](int column) {
        outcomes[column] = Guarded("cannot encode Parquet", [&] { return work(column); });
        return arrow::Status::OK();
      })));
  for (const Status& outcome : outcomes) HR_TRY(outcome);
  return {};
}

Status ParquetEncoder::Append(const BatchPtr& rows) {
  HR_TRY(Start());
  // A page ends only between these parts.
  const size_t bytes = SizeOf(*rows);
  const auto parts = static_cast<int64_t>(std::max(bytes / (2 * kBatchBytes),
                                                   rows->num_rows() / (2 * kBatchRecords))) +
                     1;
  const int64_t step = (rows->num_rows() + parts - 1) / parts;
  for (int64_t first = 0; first < rows->num_rows(); first += step) {
    if (group_bytes_ >= settings_.row_group_bytes || group_rows_ + step > kRowGroupRows)
      HR_TRY(EndRowGroup());
    HR_TRY(Encode(parts == 1 ? *rows : *rows->Slice(first, step)));
    group_bytes_ += bytes / parts;
  }
  return {};
}

Status ParquetEncoder::Encode(const arrow::RecordBatch& rows) {
  const LevelSlots all = LevelSlots::OfRows(rows.num_rows());
  group_rows_ += rows.num_rows();
  return ForEachColumn([&](int column) -> Status {
    auto chunk = chunks_[column].begin();
    VisitLeaves(*schema_->field(column), *rows.column_data(column), all,
                [&](const arrow::ArrayData& data, int64_t offset, const LevelSlots& slots) {
                  (chunk++)->Add(data, offset, slots);
                });
    for (Chunk& each : chunks_[column]) {
      if (each.is_page_full()) HR_TRY(each.EndPage());
    }
    return {};
  });
}

Status ParquetEncoder::EndRowGroup() {
  if (group_rows_ == 0) return {};
  HR_TRY(ForEachColumn([&](int column) -> Status {
    for (Chunk& chunk : chunks_[column]) HR_TRY(chunk.EndPage());
    return {};
  }));
  parquet::RowGroupMetaDataBuilder& group = *library_->footer->AppendRowGroup();
  int64_t bytes = 0;
  for (std::vector<Chunk>& column : chunks_) {
    for (Chunk& chunk : column) bytes += chunk.WriteTo(output_, *group.NextColumnChunk());
  }
  group.set_num_rows(std::exchange(group_rows_, 0));
  group.Finish(bytes);
  group_bytes_ = 0;
  return {};
}

Result<std::shared_ptr<parquet::FileMetaData>> ParquetEncoder::Finish() {
  HR_TRY(Start());
  HR_TRY(EndRowGroup());
  const auto notes = std::make_shared<arrow::KeyValueMetadata>();
  for (const auto& [key, value] : settings_.footer) notes->Append(key, value);
  if (!settings_.is_for_table) {
    HR_ASSIGN(const auto schema, FromArrow(arrow::ipc::SerializeSchema(*schema_)));
    notes->Append("ARROW:schema", arrow::util::base64_encode(std::string_view(*schema)));
  }
  std::shared_ptr<parquet::FileMetaData> footer = library_->footer->Finish(notes);
  parquet::WriteFileMetaData(*footer, output_.get());
  return footer;
}

}  // namespace headrace
