#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint.h"
#include "core/records.h"

namespace headrace {

/// Where in its split a record came from.
struct Origin {
  /// Counts from 1, and identifies the record.
  uint64_t record = 0;
  /// For people; 0 if the source has no lines.
  uint64_t line = 0;
};

/// Bytes that a source could not make into a message.
struct Unreadable {
  Origin origin;
  Error error;
  std::string bytes{};
  /// Holds the bytes instead when they are over the size limit, or a whole file.
  std::shared_ptr<File> overflow{};
  /// If it is a whole file that the user's code refused: that code.
  std::string parser{};
  std::string parser_version{};
};

/// A dead letter on its way back in.
struct Reentry {
  int64_t letter = 0;
  std::string output;
  StoredRecord original;
};

/// Consecutive records of one split.
struct Batch {
  std::string split;
  /// The split as people know it, such as a file's present path.
  std::string split_name;
  Records records;
  std::vector<Origin> origins;  ///< One for each record.
  std::vector<Unreadable> unreadable;
  /// Where the split stands after this batch. Absent if the source cannot resume.
  std::optional<Position> end;
  /// The source cannot resume from just after this batch, so no commit may come there.
  bool is_midway = false;
  /// Bytes of the source that this batch accounts for, in the units of Source::total_bytes.
  uint64_t source_bytes = 0;

  /// It stands for the output of the step before this one, as a replayed record or the result of a
  /// set-wide step does.
  size_t first_step = 0;

  // Only in a replay:
  std::vector<Reentry> reentries;       ///< One for each record.
  std::vector<std::string> only_sinks;  ///< Empty for all.
  /// Instead of reentries: the letter whose file has now been parsed to its end.
  std::optional<int64_t> parsed_letter;

  size_t size() const { return records.size() + unreadable.size(); }
};

/// A message that a step or a sink could not take.
struct Failure {
  uint32_t row;
  Error error;
};

}  // namespace headrace
