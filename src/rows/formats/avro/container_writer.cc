#include <arrow/api.h>

#include <random>

#include "core/limits.h"
#include "rows/formats/avro/binary.h"
#include "rows/formats/avro/container.h"
#include "rows/formats/avro/datum_encoder.h"
#include "rows/formats/conform.h"
#include "rows/formats/row_writer.h"

namespace headrace {
namespace {

/// One for all the files of a process, since a block is encoded before its file is known.
const std::string& Marker() {
  static const std::string kMarker = [] {
    std::random_device random;
    std::string marker(kAvroMarkerBytes, '\0');
    for (char& byte : marker) byte = static_cast<char>(random());
    return marker;
  }();
  return kMarker;
}

class AvroWriter final : public RowWriter {
 public:
  AvroWriter(File file, const FileLayout& layout) : RowWriter(std::move(file), layout) {}

 private:
  SchemaPtr Storable(const SchemaPtr& schema) const override { return AvroStorable(*schema); }

  Status Start(const SchemaPtr& schema) override {
    HR_ASSIGN(const std::string schema_text, AvroSchemaOf(*schema));
    std::string header(kAvroMagic);
    AppendAvroLong(2, header);
    AppendAvroBytes(kAvroSchemaKey, header);
    AppendAvroBytes(schema_text, header);
    AppendAvroBytes(kAvroCodecKey, header);
    AppendAvroBytes(AvroCodecName(layout().compression), header);
    AppendAvroLong(0, header);
    return WriteText(header + Marker());
  }

  Status Append(const BatchPtr& batch) override {
    HR_ASSIGN(const std::string blocks, EncodeAvroBlock(batch, layout()));
    return WriteText(blocks);
  }

  Status End() override { return {}; }
};

}  // namespace

Result<std::string> EncodeAvroBlock(const BatchPtr& batch, const FileLayout& layout) {
  HR_ASSIGN(const BatchPtr rows, Conform(batch, AvroStorable(*batch->schema())));
  const arrow::ArrayVector& columns = rows->columns();
  std::string blocks;
  std::string datums;
  for (int64_t row = 0; row < rows->num_rows();) {
    const int64_t first = row;
    datums.clear();
    while (row < rows->num_rows() && datums.size() < kBatchBytes)
      AppendAvroDatum(columns, row++, datums);
    HR_ASSIGN(const std::string packed, PackAvroBlock(layout.compression, datums));
    AppendAvroLong(row - first, blocks);
    AppendAvroBytes(packed, blocks);
    blocks += Marker();
  }
  return blocks;
}

std::unique_ptr<FileWriter> NewAvroWriter(File file, const FileLayout& layout) {
  return std::make_unique<AvroWriter>(std::move(file), layout);
}

}  // namespace headrace
