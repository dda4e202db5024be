#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/setting.h"
#include "formats/batch_reader.h"
#include "formats/record_writer.h"

namespace headrace {

/// The binary files of one source, all of which are read with the same columns. Files given to it
/// are regular files, and not compressed as a whole.
class RowFileSet {
 public:
  virtual ~RowFileSet() = default;

  /// Widens the columns to hold those of this file too, or names the one that cannot be widened.
  virtual Status Include(File file, Format format) = 0;
  /// Only a file that was included can be read; any can be compared with a bookmark.
  virtual Result<std::unique_ptr<BatchReader>> Open(File file, Format format, bool resumable) = 0;
};

/// A ZIP or tar file.
class Archive {
 public:
  struct Member {
    /// A relative path with no `.` or `..` in it.
    std::string name;
    uint64_t size = 0;
  };

  virtual ~Archive() = default;

  /// Its regular files, in the order in which they are stored.
  virtual const std::vector<Member>& members() const = 0;
  /// A copy of a member in a file with no name. Taking members in order costs one pass in all.
  virtual Result<File> Extract(const std::string& name) = 0;
};

/// The readers and writers that need the libraries of the module for rows.
class RowFormats {
 public:
  virtual ~RowFormats() = default;

  virtual std::unique_ptr<RowFileSet> NewFileSet() const = 0;
  virtual Result<std::unique_ptr<Archive>> OpenArchive(const fs::path& path) const = 0;
  /// The names in a source's `schema`.
  virtual Result<std::vector<std::string>> ColumnNames(const Setting& schema) const = 0;

  /// Encodes the rows from `first_row` on. Thread-safe.
  virtual Result<Chunk> Encode(const Records& records, size_t first_row, const FileLayout& layout,
                               std::vector<Failure>& rejected) const = 0;
  virtual std::unique_ptr<FileWriter> NewWriter(File file, const FileLayout& layout) const = 0;
};

}  // namespace headrace
