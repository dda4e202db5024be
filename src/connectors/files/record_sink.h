#pragma once

#include <memory>

#include "core/options.h"
#include "core/sink.h"
#include "formats/record_writer.h"

namespace headrace {

struct FileLayout {
  Format format;
  Compression compression;
};

/// What the sinks that write files share: their identity and their encoding.
class RecordSink : public Sink {
 public:
  RecordSink(std::string id, FileLayout layout) : id_(std::move(id)), layout_(layout) {}

  const std::string& id() const final { return id_; }

  Result<Encoded> Encode(const Records& records, size_t first_row) final {
    Encoded encoded;
    HR_ASSIGN(Chunk chunk, EncodeRecords(records.messages, first_row, layout_.format, layout_.compression,
                                         encoded.rejected));
    encoded.write = [this, chunk = std::move(chunk)] {
      return chunk.records == 0 ? Status() : Write(chunk);
    };
    return encoded;
  }

 protected:
  virtual Status Write(const Chunk& chunk) = 0;

  const FileLayout& layout() const { return layout_; }
  std::unique_ptr<RecordWriter> NewWriter(File file) const {
    return std::make_unique<RecordWriter>(std::move(file), layout_.format, layout_.compression);
  }

 private:
  std::string id_;
  FileLayout layout_;
};

/// Standard output (`-`), a pipe or a device: records appear as they are written.
std::unique_ptr<Sink> NewStreamSink(fs::path path, FileLayout layout);

/// One file, which appears whole or not at all.
std::unique_ptr<Sink> NewSingleFileSink(fs::path path, FileLayout layout);

/// A folder of numbered files, with its checkpoint among them.
std::unique_ptr<Sink> NewFolderSink(fs::path path, FileLayout layout, uint64_t file_size,
                                    bool overwrite);

}  // namespace headrace
