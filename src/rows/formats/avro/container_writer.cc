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
    return WriteText(AvroHeader(layout().compression, {{kAvroSchemaKey, schema_text}}));
  }

  Status Append(const BatchPtr& batch) override {
    HR_ASSIGN(const std::string blocks, EncodeAvroBlock(batch, layout()));
    return WriteText(blocks);
  }

  Status End() override { return {}; }
};

}  // namespace

std::string AvroHeader(Compression compression, std::map<std::string_view, std::string> entries) {
  entries[kAvroCodecKey] = AvroCodecName(compression);
  std::string header(kAvroMagic);
  AppendAvroLong(std::ssize(entries), header);
  for (const auto& [key, value] : entries) {
    AppendAvroBytes(key, header);
    AppendAvroBytes(value, header);
  }
  AppendAvroLong(0, header);
  return header + Marker();
}

Status AppendAvroBlock(Compression compression, int64_t count, std::string_view datums,
                       std::string& out) {
  HR_ASSIGN(const std::string packed, PackAvroBlock(compression, datums));
  AppendAvroLong(count, out);
  AppendAvroBytes(packed, out);
  out += Marker();
  return {};
}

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
    HR_TRY(AppendAvroBlock(layout.compression, row - first, datums, blocks));
  }
  return blocks;
}

std::unique_ptr<FileWriter> NewAvroWriter(File file, const FileLayout& layout) {
  return std::make_unique<AvroWriter>(std::move(file), layout);
}

}  // namespace headrace
