#include <arrow/api.h>
#include <arrow/extension/json.h>

#include "rows/formats/conform.h"
#include "rows/formats/parquet.h"
#include "rows/formats/parquet_encoder.h"
#include "rows/formats/row_writer.h"

namespace headrace {
namespace {

using arrow::Type;

TypePtr StorableType(const TypePtr& type) {
  if (type->id() == Type::STRUCT && type->num_fields() == 0) return arrow::extension::json();
  return InMillisecondsOrFiner(type);
}

class ParquetWriter final : public RowWriter {
 public:
  ParquetWriter(File file, const FileLayout& layout) : RowWriter(std::move(file), layout) {}
  ~ParquetWriter() override { CloseOutput(); }

 private:
  SchemaPtr Storable(const SchemaPtr& schema) const override {
    return ReplaceTypes(*schema, StorableType);
  }

  Status Start(const SchemaPtr& schema) override {
    schema_ = schema->num_fields() > 0
                  ? schema
                  : arrow::schema({arrow::field(std::string(kParquetPlaceholder), arrow::null())});
    ParquetSettings settings{layout().compression};
    settings.row_group_bytes = std::min(settings.row_group_bytes, layout().file_size);
    if (given().metadata() && given().metadata()->Contains(kPartitionTypes)) {
      HR_ASSIGN(settings.footer[std::string(kPartitionTypes)],
                FromArrow(given().metadata()->Get(kPartitionTypes)));
    }
    encoder_.emplace(output(), schema_, std::move(settings));
    return {};
  }

  Status Append(const BatchPtr& rows) override {
    HR_ASSIGN(const BatchPtr batch, Conform(rows, schema_));
    return encoder_->Append(batch);
  }

  Status End() override { return encoder_->Finish().status(); }

  SchemaPtr schema_;
  std::optional<ParquetEncoder> encoder_;
};

}  // namespace

std::unique_ptr<FileWriter> NewParquetWriter(File file, const FileLayout& layout) {
  return std::make_unique<ParquetWriter>(std::move(file), layout);
}

}  // namespace headrace
