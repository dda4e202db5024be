#pragma once

#include <memory>

#include "core/parser.h"
#include "formats/batch_reader.h"

namespace headrace {

/// Reads a file through the user's Parser. Like a binary file it is known by the hash of all of
/// it, and its records are committed together.
std::unique_ptr<BatchReader> NewParsedReader(File file, const fs::path& location, Parser& parser,
                                             bool may_reopen);

}  // namespace headrace
