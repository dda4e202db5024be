#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>

#include "formats/row_formats.h"
#include "rows/arrow_rows.h"

namespace headrace {

/// The rows of one binary file, as it stores them. Its errors leave out the file's name.
class RowStream {
 public:
  virtual ~RowStream() = default;

  virtual SchemaPtr schema() const = 0;
  /// What the file's writer noted under `key`, or else empty.
  virtual std::string Note(std::string_view /*key*/) const { return {}; }
  /// Before any Next: passes over as many of the first `rows` as is cheap, and returns how many.
  virtual uint64_t SkipSome(uint64_t /*rows*/) { return 0; }
  /// Null at the end.
  virtual Result<BatchPtr> Next() = 0;
  /// How much has been read, from 0 to 1.
  virtual double progress() const = 0;
};

using ArrowInput = std::shared_ptr<arrow::io::RandomAccessFile>;

Result<std::unique_ptr<RowStream>> OpenParquet(const ArrowInput& input);
/// Only the top-level columns that are `wanted`, and on the calling thread alone.
Result<std::unique_ptr<RowStream>> OpenParquetColumns(
    const ArrowInput& input, const std::function<bool(const arrow::Field&)>& wanted);
Result<std::unique_ptr<RowStream>> OpenIpc(const ArrowInput& input);
Result<std::unique_ptr<RowStream>> OpenAvro(const ArrowInput& input);

std::unique_ptr<RowFileSet> NewRowFileSet();

/// The bytes that a batch's own rows take, even if it is a slice of a larger one.
size_t SizeOf(const arrow::RecordBatch& batch);

}  // namespace headrace
