#pragma once

#include <map>
#include <memory>

#include "rows/formats/avro/binary.h"
#include "rows/formats/avro/type_tree.h"

namespace headrace {

/// Gathers Avro datums of one schema into rows, wherever they come from.
class AvroDecoder {
 public:
  static Result<std::unique_ptr<AvroDecoder>> Make(std::shared_ptr<const AvroTypeTree> types);
  AvroDecoder(std::shared_ptr<const AvroTypeTree> types, SchemaPtr schema,
              std::unique_ptr<arrow::ArrayBuilder> rows);
  ~AvroDecoder();

  /// Every column in it can be null.
  const SchemaPtr& schema() const { return schema_; }

  /// Takes one datum off `input`. If that fails, the rows gathered so far are dropped.
  Status Append(AvroInput& input);
  /// Roughly the bytes that have been gathered.
  size_t size() const { return size_; }
  /// Hands over the rows. Their text and the ranges of their values have not been validated.
  Result<BatchPtr> Finish();

 private:
  Status Decode(const AvroType& type, AvroInput& input, arrow::ArrayBuilder& builder);
  Status DecodeScalar(const AvroType& type, AvroInput& input, arrow::ArrayBuilder& builder);
  Status AppendNull(arrow::ArrayBuilder& builder);
  Status DecodeAsJson(const AvroType& type, AvroInput& input, int depth);
  Status DecodeScalarAsJson(const AvroType& type, AvroInput& input);
  template <typename DecodeItem>
  Status ForEachItem(AvroInput& input, const DecodeItem& decode);
  Status Check(const AvroInput& input) const;

  std::shared_ptr<const AvroTypeTree> types_;
  SchemaPtr schema_;
  std::unique_ptr<arrow::ArrayBuilder> rows_;
  size_t size_ = 0;
  size_t size_before_datum_ = 0;
  std::string json_;
  /// A scalar passes through one of these on its way to JSON, to be spelt as any column's would be.
  std::map<const AvroType*, std::unique_ptr<arrow::ArrayBuilder>> scratch_;
};

}  // namespace headrace
