#include "tables/key_files.h"

#include <arrow/api.h>

#include <bit>

#include "rows/columns/column.h"

namespace headrace::tables {
namespace {

/// This many files of about one size become one, unless they are large.
constexpr size_t kFilesToMerge = 16;
constexpr int64_t kLargeRows = int64_t{1} << 16;

const SchemaPtr& EntrySchema() {
  static const SchemaPtr kSchema =
      arrow::schema({arrow::field("key", arrow::binary()), arrow::field("first", arrow::binary()),
                     arrow::field("second", arrow::binary())});
  return kSchema;
}

/// It sorts as the bytes do.
std::string Hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return hex;
}

int SizeClass(const KeyFile& keys) {
  return std::bit_width(static_cast<uint64_t>(keys.file.rows) >> 8) / 4;
}

class KeyFileWriter {
 public:
  void Add(const KeyEntry& entry) {
    if (rows_ == 0 || entry.key < low_) low_ = entry.key;
    if (rows_ == 0 || entry.key > high_) high_ = entry.key;
    ++rows_;
    columns_.children()[0].AppendBytes(entry.key);
    columns_.children()[1].AppendBytes(entry.first);
    columns_.children()[2].AppendBytes(entry.second);
  }

  Result<KeyFile> Finish(Staging& staging, int64_t added) {
    const DataFile file{.path = staging.PrivatePath("keys", ".parquet"),
                        .extra = Json::array({Hex(low_), Hex(high_)})};
    HR_ASSIGN(const auto upload, ParquetUpload::Start(*staging.log().store(), file, EntrySchema(),
                                                      {.uses_threads = false}));
    SchemaPtr schema = EntrySchema();
    HR_TRY(upload->Write(FinishBatch(columns_, rows_, schema)));
    HR_ASSIGN(const FilePtr written, upload->Finish());
    return KeyFile{*written, added};
  }

 private:
  Column columns_{arrow::Field("", arrow::struct_(EntrySchema()->fields()))};
  int64_t rows_ = 0;
  std::string low_;
  std::string high_;
};

Status ReadAll(const TableLog& log, const KeyFile& file,
               const std::function<void(const KeyEntry&)>& take) {
  return ForEachBatch(log, {}, file.file, EntrySchema(), [&](const BatchPtr& rows) {
    const arrow::BinaryArray keys(rows->column_data(0));
    const arrow::BinaryArray firsts(rows->column_data(1));
    const arrow::BinaryArray seconds(rows->column_data(2));
    for (int64_t row = 0; row < rows->num_rows(); ++row)
      take({keys.GetView(row), firsts.GetView(row), seconds.GetView(row)});
    return Status();
  });
}

}  // namespace

Status ReadKeyFile(const TableLog& log, const KeyFile& file, std::string_view low,
                   std::string_view high, const std::function<void(const KeyEntry&)>& take) {
  const Json& bounds = file.file.extra;
  return bounds.at(1).get<std::string>() < Hex(low) || bounds.at(0).get<std::string>() > Hex(high)
             ? Status()
             : ReadAll(log, file, take);
}

Status AddKeyFile(Staging& staging, const std::vector<KeyEntry>& entries,
                  std::vector<KeyFile>& files) {
  if (entries.empty()) return {};
  KeyFileWriter writer;
  for (const KeyEntry& entry : entries) writer.Add(entry);
  const int size_class = SizeClass({{.rows = std::ssize(entries)}});
  std::map<int, size_t> counts{{size_class, 1}};
  for (const KeyFile& file : files) counts[SizeClass(file)] += file.file.rows < kLargeRows ? 1 : 0;
  const auto is_merged = [&](const KeyFile& file) {
    return file.file.rows < kLargeRows && counts[SizeClass(file)] >= kFilesToMerge;
  };
  for (const KeyFile& file : files) {
    if (is_merged(file))
      HR_TRY(ReadAll(staging.log(), file, [&](const KeyEntry& entry) { writer.Add(entry); }));
  }
  std::erase_if(files, is_merged);
  HR_ASSIGN(files.emplace_back(), writer.Finish(staging, Now().time_since_epoch().count()));
  return {};
}

}  // namespace headrace::tables
