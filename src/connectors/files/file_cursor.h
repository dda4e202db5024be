#pragma once

#include <string>

#include "core/checkpoint.h"
#include "formats/batch_reader.h"

namespace headrace {

/// A file's Position. It identifies the file by the text that was read, not by name or time.
struct FileCursor {
  std::string path;
  Bookmark bookmark;
  /// Of the text's first HeadSize bytes: narrows the search for a file that was renamed.
  std::string head_hash;
  /// If not empty: the file was read to its end, and is untouched while it has this Stamp.
  std::string stamp;

  static Result<FileCursor> From(const Position& position);
  Position ToPosition() const;

  /// A power of two, so that few sizes need trying.
  static size_t HeadSize(uint64_t offset);
  /// Differs after any change to the file. Empty if it changed too recently to be sure of that.
  static std::string Stamp(const struct stat& info);
};

}  // namespace headrace
