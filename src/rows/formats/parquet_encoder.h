#pragma once

#include <arrow/io/type_fwd.h>

#include <functional>
#include <map>

#include "formats/format.h"
#include "rows/arrow_rows.h"

namespace parquet {
class FileMetaData;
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

/// Encodes one Parquet file. Parquet's library writes the schema, the page headers and the footer.
/// The pages are ours, since the library's writer takes twice as long over levels, dictionaries and
/// bounds. Its methods throw what that library does.
class ParquetEncoder {
 public:
  /// `schema` has the types of PlainSchema but no empty struct, and perhaps dictionaries of text
  /// with int8 codes.
  ParquetEncoder(std::shared_ptr<arrow::io::OutputStream> output, SchemaPtr schema,
                 ParquetSettings settings);
  ~ParquetEncoder();

  /// `rows` has exactly the schema.
  Status Append(const BatchPtr& rows);
  Result<std::shared_ptr<parquet::FileMetaData>> Finish();

 private:
  class Chunk;
  struct Library;

  Status Start();
  Status ForEachColumn(const std::function<Status(int)>& work) const;
  Status Encode(const arrow::RecordBatch& rows);
  Status EndRowGroup();

  std::shared_ptr<arrow::io::OutputStream> output_;
  SchemaPtr schema_;
  ParquetSettings settings_;
  std::unique_ptr<Library> library_;
  /// The leaves of each top-level column.
  std::vector<std::vector<Chunk>> chunks_;
  uint64_t group_bytes_ = 0;
  int64_t group_rows_ = 0;
};

}  // namespace headrace
