#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "connectors/files/file_cursor.h"
#include "connectors/files/listing.h"

namespace headrace {

/// What a file is to a checkpoint.
struct Recognition {
  enum class Verdict : uint8_t {
    kNew,
    kUntouched,  ///< Read to its end, and not written to since.
    kKnown,      ///< Begins with what was read, under this name or another.
    kReplaced,   ///< What was read under this name is gone.
  };

  Verdict verdict = Verdict::kNew;
  std::string split{};  ///< For kUntouched and kKnown.
};

using OpenReader = std::function<Result<std::unique_ptr<BatchReader>>(const InputFile&)>;

/// One Recognition for each file. No split is given to two files, so a copy is a new file.
Result<std::vector<Recognition>> Recognise(const std::vector<InputFile>& files,
                                           const Checkpoint& checkpoint, const OpenReader& open);

}  // namespace headrace
