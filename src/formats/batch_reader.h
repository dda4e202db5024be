#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"
#include "formats/framer.h"

namespace headrace {

/// The end of a record in a file.
struct Bookmark {
  uint64_t records = 0;
  /// In the decoded text. For a binary file, which is known only as a whole, its size.
  uint64_t offset = 0;
  Framer::State framer{};
  /// Of all that is before `offset`.
  std::string hash{};
};

/// A Bookmark's hash of the first `bytes` of a file that is known only as a whole.
Result<std::string> HashFile(const File& file, uint64_t bytes);

/// Reads one file into batches.
class BatchReader {
 public:
  static constexpr size_t kHeadBytes = 4096;

  virtual ~BatchReader() = default;

  /// The first kHeadBytes of the content, or all of it. For files, which never keep us waiting.
  virtual Result<std::string_view> Head() = 0;

  /// Before any Read: moves to `bookmark`. False if the content up to there is not what it was, or
  /// if the last record has been continued.
  virtual Result<bool> SkipTo(const Bookmark& bookmark) = 0;

  /// Fills in the batch's records, origins and unreadable records. It stays empty when a pipe is
  /// idle.
  virtual Status Read(size_t max_records, Batch& batch) = 0;

  /// Begins slow work for a later Read, if it has any.
  virtual Status ReadAhead() { return {}; }

  virtual bool finished() const = 0;
  /// Whether a later run could go on from here.
  virtual bool has_bookmark() const { return true; }
  virtual Bookmark bookmark() const = 0;
  virtual const File& file() const = 0;
  /// How much of the file itself the batches so far account for.
  virtual uint64_t bytes_read() const = 0;
  /// After a Read: what the user has yet to be told about how the file was understood.
  virtual std::vector<std::string> TakeNotes() { return {}; }
};

}  // namespace headrace
