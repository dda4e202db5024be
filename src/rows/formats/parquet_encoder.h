#pragma once

#include <arrow/io/type_fwd.h>

#include <map>

#include "formats/format.h"
#include "rows/arrow_rows.h"

namespace parquet {
class FileMetaData;
namespace arrow {
class FileWriter;
}
}  // namespace parquet

namespace headrace {

struct ParquetSettings {
  Compression compression = Compression::kSnappy;
  /// Before encoding. A row group is held in memory, encoded, until it is complete.
  uint64_t row_group_bytes = uint64_t{96} << 20;
  /// Keeps to what the readers of table formats all know: no delta encodings and no Arrow schema.
  bool is_for_table = false;
  bool stores_decimals_as_integers = true;
  /// Whether to encode several columns at once.
  bool uses_threads = true;
  std::map<std::string, std::string> footer{};
};

/// Encodes one Parquet file, choosing each column's encoding by its first values. Its methods throw
/// what Parquet's library does.
class ParquetEncoder {
 public:
  ParquetEncoder(std::shared_ptr<arrow::io::OutputStream> output, SchemaPtr schema, ParquetSettings settings);
  ~ParquetEncoder();

  /// `rows` has exactly the schema.
  Status Append(const BatchPtr& rows);
  Result<std::shared_ptr<parquet::FileMetaData>> Finish();

 private:
  Status OpenWriter();
  Status Encode(const arrow::RecordBatch& batch);

  std::shared_ptr<arrow::io::OutputStream> output_;
  SchemaPtr schema_;
  ParquetSettings settings_;
  arrow::RecordBatchVector sample_;
  size_t sample_bytes_ = 0;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  uint64_t group_bytes_ = 0;
  int64_t group_rows_ = 0;
};

}  // namespace headrace
