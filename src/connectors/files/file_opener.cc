#include "connectors/files/file_opener.h"

#include <unistd.h>

#include <array>

#include "core/limits.h"
#include "core/rows_module.h"
#include "formats/codecs.h"
#include "formats/record_reader.h"

namespace headrace {
namespace {

/// `read` fills the start of a buffer, and gives 0 at the end.
Result<File> CopyToTemporary(const std::string& name,
                             const std::function<Result<size_t>(std::span<char>)>& read) {
  HR_ASSIGN(File copy, File::Temporary());
  std::string buffer(kBatchBytes, '\0');
  for (;;) {
    HR_ASSIGN(const size_t count, read(buffer));
    if (count == 0) break;
    HR_TRY(copy.Write(std::string_view(buffer).substr(0, count)));
  }
  copy.set_name(name);
  return Rewound(copy);
}

/// Binary formats are read from anywhere in the file, which compression would not allow.
Result<File> Decompressed(File file) {
  std::array<char, 4> magic{};
  HR_ASSIGN(const size_t count, file.ReadAt(magic, 0));
  if (!NewDecompressor({magic.data(), count})) return file;
  InputStream stream(std::move(file), "");
  return CopyToTemporary(stream.file().name(),
                         [&](std::span<char> into) { return stream.Read(into); });
}

}  // namespace

Result<RowFileSet*> FileOpener::RowFiles() {
  if (!row_files_) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    row_files_ = module->formats().NewFileSet();
  }
  return row_files_.get();
}

Status FileOpener::Include(File file, Format format, const std::string& partition) {
  HR_ASSIGN(RowFileSet* const files, RowFiles());
  HR_ASSIGN(File plain, Decompressed(std::move(file)));
  return files->Include(std::move(plain), format, partition);
}

Result<std::unique_ptr<BatchReader>> FileOpener::Open(File file, Format format, bool resumable,
                                                      const std::string& partition) {
  if (!IsBinary(format)) {
    return std::make_unique<RecordReader>(InputStream(std::move(file), encoding_), format,
                                          resumable, csv_);
  }
  HR_ASSIGN(RowFileSet* const files, RowFiles());
  HR_ASSIGN(File plain, Decompressed(std::move(file)));
  return files->Open(std::move(plain), format, resumable, partition);
}

Result<File> KeepStream(const File& pipe) {
  return CopyToTemporary(pipe.name(), [&](std::span<char> into) {
    // Another program can hand us a pipe that does not block.
    pipe.WaitReadable(-1);
    return pipe.Read(into);
  });
}

Result<File> Rewound(const File& file) {
  if (lseek(file.fd(), 0, SEEK_SET) < 0) return SystemError("read", file.name());
  return File::Duplicate(file.fd(), file.name());
}

}  // namespace headrace
