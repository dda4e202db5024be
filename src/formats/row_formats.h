#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/setting.h"
#include "core/sink.h"
#include "formats/batch_reader.h"
#include "formats/record_writer.h"

namespace headrace {

/// The binary files of one source, all of which are read with the same columns. Files given to it
/// are regular files, and not compressed as a whole. A file's `partition`, such as
/// `region=eu/day=2027-01-02`, gives it those of the columns that it lacks.
class RowFileSet {
 public:
  virtual ~RowFileSet() = default;

  /// Widens the columns to hold those of this file too, or names the one that cannot be widened.
  virtual Status Include(File file, Format format, const std::string& partition) = 0;
  /// Only a file that was included can be read; any can be compared with a bookmark.
  virtual Result<std::unique_ptr<BatchReader>> Open(File file, Format format, bool resumable,
                                                    const std::string& partition) = 0;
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

/// Sorts rows into Hive's partitions, and holds them back so that each gets whole files however
/// many there are. What does not fit in memory waits on disk.
class Partitioner {
 public:
  using Receiver = std::function<Status(const std::string& folder, const Chunk& chunk)>;

  virtual ~Partitioner() = default;

  /// As Sink::Encode, where writing means holding back.
  virtual Result<Encoded> Encode(const Records& records, size_t first_row) = 0;
  /// Hands over all that is held, one partition after another, without the partition columns.
  virtual Status Drain(const Receiver& receive) = 0;
  virtual void Clear() = 0;
};

/// The readers and writers that need the libraries of the module for rows.
class RowFormats {
 public:
  virtual ~RowFormats() = default;

  virtual std::unique_ptr<RowFileSet> NewFileSet() const = 0;
  virtual Result<std::unique_ptr<Archive>> OpenArchive(File file) const = 0;
  /// The names in a source's `schema`.
  virtual Result<std::vector<std::string>> ColumnNames(const Setting& schema) const = 0;

  /// Encodes the rows from `first_row` on. Thread-safe.
  virtual Result<Chunk> Encode(const Records& records, size_t first_row, const FileLayout& layout,
                               std::vector<Failure>& rejected) const = 0;
  virtual std::unique_ptr<FileWriter> NewWriter(File file, const FileLayout& layout) const = 0;
  /// Each of `partition_by` is a column or `date(COLUMN)`.
  virtual std::unique_ptr<Partitioner> NewPartitioner(
      std::vector<std::string> partition_by) const = 0;
};

}  // namespace headrace
