#pragma once

#include <memory>
#include <string>

#include "connectors/files/archives.h"
#include "connectors/files/listing.h"
#include "formats/csv_sniffer.h"

namespace headrace {

/// Makes the readers of one source's files, whatever their format and wherever they are stored.
class FileOpener {
 public:
  FileOpener(std::string encoding, CsvOptions csv)
      : encoding_(std::move(encoding)), csv_(std::move(csv)) {}

  Archives& archives() { return archives_; }

  /// Binary files are read with the columns of all that were included since the last Reset.
  Status Include(File file, Format format, const std::string& partition = "");
  void Reset() { row_files_.reset(); }

  Result<std::unique_ptr<BatchReader>> Open(File file, Format format, bool resumable,
                                            const std::string& partition = "");

 private:
  Result<RowFileSet*> RowFiles();

  std::string encoding_;
  CsvOptions csv_;
  Archives archives_;
  std::unique_ptr<RowFileSet> row_files_;
};

/// All that a pipe gives, kept in a file with no name.
Result<File> KeepStream(const File& pipe);

/// Another handle on a regular file, at its start. Reading moves both.
Result<File> Rewound(const File& file);

}  // namespace headrace
