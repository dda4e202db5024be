#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/batch.h"
#include "core/file.h"

namespace headrace {

struct FileToParse {
  File content;
  /// Where the content is on disk, or empty if it has no name there.
  fs::path local_path;
  /// As people know it: a path or a URL.
  std::string name;
};

/// The records of one file. None is given out before all have been parsed.
class Parsing {
 public:
  struct Part {
    /// None while the parser is still at work.
    Records records{};
    bool is_last = false;
    /// Why the file could not be parsed. It is then the only part.
    std::optional<Error> failure{};
  };

  virtual ~Parsing() = default;

  /// Returns within a fraction of a second.
  virtual Result<Part> Next(size_t max_records) = 0;
};

/// The user's code for a format of their own. One thread at a time calls it.
class Parser {
 public:
  virtual ~Parser() = default;

  virtual const std::string& name() const = 0;
  virtual const std::string& version() const = 0;
  /// Begins in the background. With `keep`, a later call for the same input parses nothing.
  virtual Result<std::unique_ptr<Parsing>> Parse(FileToParse file, bool keep) = 0;
};

/// Makes a batch of a part of `file`, which has had `records` before it, and adds to those.
void AddParsed(Parsing::Part part, const Parser& parser, const std::shared_ptr<File>& file,
               uint64_t& records, Batch& batch);

}  // namespace headrace
