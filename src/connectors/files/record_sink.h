#pragma once

#include <memory>

#include "core/options.h"
#include "core/sink.h"
#include "formats/row_formats.h"
#include "storage/store.h"

namespace headrace {

/// How a sink turns records into files.
struct FileEncoding {
  FileLayout layout;
  /// Null for the formats that hold messages.
  const RowFormats* row_formats = nullptr;
};

/// What the sinks that write files share: their identity and their encoding.
class RecordSink : public Sink {
 public:
  RecordSink(std::string id, FileEncoding encoding)
      : id_(std::move(id)), layout_(encoding.layout), row_formats_(encoding.row_formats) {}

  const std::string& id() const final { return id_; }
  Shape shape() const final { return row_formats_ != nullptr ? Shape::kRows : Shape::kMessages; }

  Result<Encoded> Encode(const Records& records, size_t first_row) override {
    Encoded encoded;
    HR_ASSIGN(Chunk chunk, row_formats_ != nullptr
                               ? row_formats_->Encode(records, first_row, layout_, encoded.rejected)
                               : EncodeRecords(records.messages, first_row, layout_.format,
                                               layout_.compression, encoded.rejected));
    encoded.write = [this, chunk = std::move(chunk)] { return Write(chunk); };
    return encoded;
  }

 protected:
  /// The chunk may have no records.
  virtual Status Write(const Chunk& chunk) = 0;

  const FileLayout& layout() const { return layout_; }
  std::unique_ptr<FileWriter> NewWriter(File file) const {
    if (row_formats_ != nullptr) return row_formats_->NewWriter(std::move(file), layout_);
    return std::make_unique<RecordWriter>(std::move(file), layout_.format, layout_.compression);
  }

 private:
  std::string id_;
  FileLayout layout_;
  const RowFormats* row_formats_;
};

/// Standard output (`-`), a pipe or a device: records appear as they are written.
std::unique_ptr<Sink> NewStreamSink(fs::path path, FileEncoding encoding);

/// One file, which appears whole or not at all.
std::unique_ptr<Sink> NewSingleFileSink(fs::path path, FileEncoding encoding);

/// The same in a bucket.
Result<std::unique_ptr<Sink>> NewSingleObjectSink(const fs::path& url, FileEncoding encoding);

struct FolderSettings {
  bool overwrite = false;
  std::vector<std::string> partition_by{};
};

/// A folder of numbered files, with its checkpoint among them.
std::unique_ptr<Sink> NewFolderSink(std::shared_ptr<Store> store, FileEncoding encoding,
                                    FolderSettings settings);

}  // namespace headrace
