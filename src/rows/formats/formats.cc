#include "rows/formats/formats.h"

#include <arrow/api.h>

#include "rows/columns/columns.h"
#include "rows/formats/archive_file.h"
#include "rows/formats/hive.h"
#include "rows/formats/row_reader.h"
#include "rows/formats/row_writer.h"

namespace headrace {
namespace {

class Formats final : public RowFormats {
 public:
  std::unique_ptr<RowFileSet> NewFileSet() const override { return NewRowFileSet(); }

  Result<std::unique_ptr<Archive>> OpenArchive(File file) const override {
    return OpenArchiveFile(std::move(file));
  }

  Result<std::vector<std::string>> ColumnNames(const Setting& schema) const override {
    HR_ASSIGN(const SchemaPtr columns, LoadSchema(schema));
    return columns->field_names();
  }

  Result<Chunk> Encode(const Records& records, size_t first_row, const FileLayout& layout,
                       std::vector<Failure>& rejected) const override {
    if (!records.rows) return Chunk();
    Chunk chunk{.records = records.size() - first_row, .rows = records.rows};
    if (first_row > 0)
      chunk.rows = ToRecords(records.rows->batch()->Slice(static_cast<int64_t>(first_row))).rows;
    if (chunk.records == 0 || layout.format == Format::kParquet || layout.format == Format::kArrow)
      return chunk;

    const BatchPtr& batch = chunk.rows->batch();
    if (IsCsv(layout.format) && batch->num_columns() == 0) {
      for (size_t row = first_row; row < records.size(); ++row) {
        rejected.push_back(
            {static_cast<uint32_t>(row), Failed("CSV cannot hold a row with no columns")});
      }
      return Chunk();
    }
    HR_ASSIGN(std::string bytes,
              IsCsv(layout.format) ? EncodeCsvRows(batch, layout) : EncodeAvroBlock(batch, layout));
    chunk.owned = std::make_shared<const std::string>(std::move(bytes));
    chunk.pieces = {*chunk.owned};
    return chunk;
  }

  std::unique_ptr<FileWriter> NewWriter(File file, const FileLayout& layout) const override {
    switch (layout.format) {
      case Format::kParquet:
        return NewParquetWriter(std::move(file), layout);
      case Format::kArrow:
        return NewIpcWriter(std::move(file), layout);
      case Format::kAvro:
        return NewAvroWriter(std::move(file), layout);
      default:
        return NewCsvWriter(std::move(file), layout);
    }
  }

  std::unique_ptr<Partitioner> NewPartitioner(
      std::vector<std::string> partition_by) const override {
    return NewHivePartitioner(std::move(partition_by));
  }
};

}  // namespace

const RowFormats& TheRowFormats() {
  static const Formats kFormats;
  return kFormats;
}

}  // namespace headrace
