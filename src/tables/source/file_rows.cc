#include "tables/source/file_rows.h"

#include <arrow/record_batch.h>

namespace headrace::tables {

uint64_t FileRows::SkipSome(uint64_t rows) {
  uint64_t skipped = 0;
  for (; index_ < files_.size(); ++index_) {
    const DataFile& file = *files_[index_];
    if (file.rows < 0 || skipped + file.rows > rows) break;
    skipped += file.rows;
    bytes_before_ += file.bytes;
  }
  return skipped;
}

Result<BatchPtr> FileRows::Next() {
  for (; index_ < files_.size(); bytes_before_ += files_[index_++]->bytes) {
    HR_ASSIGN(BatchPtr rows, Guarded(files_[index_]->path, [&] { return NextOfFile(); }));
    if (rows) return rows;
    stream_.reset();
  }
  return nullptr;
}

Result<BatchPtr> FileRows::NextOfFile() {
  if (!stream_) {
    HR_ASSIGN(stream_, OpenDataFile(log_, layout_, *files_[index_], layout_.schema));
  }
  HR_ASSIGN(BatchPtr rows, stream_->Next());
  // Another program may have written the file, and later stages trust offsets and text.
  if (const arrow::Status valid = rows ? rows->ValidateFull() : arrow::Status(); !valid.ok())
    return Failed("{} is damaged: {}", files_[index_]->path, valid.message());
  return rows;
}

uint64_t FileRows::total_bytes() const {
  uint64_t total = 0;
  for (const FilePtr& file : files_) total += file->bytes;
  return total;
}

uint64_t FileRows::bytes_read() const {
  if (!stream_) return bytes_before_;
  return bytes_before_ +
         static_cast<uint64_t>(stream_->progress() * static_cast<double>(files_[index_]->bytes));
}

std::vector<FilePtr> FilesOnlyIn(const Snapshot& snapshot, const Snapshot& other) {
  std::vector<FilePtr> files;
  for (const auto& [path, file] : snapshot.files) {
    if (!other.files.contains(path)) files.push_back(file);
  }
  return files;
}

}  // namespace headrace::tables
