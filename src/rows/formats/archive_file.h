#pragma once

#include "formats/row_formats.h"

namespace headrace {

/// Reads through it once, to list its members.
Result<std::unique_ptr<Archive>> OpenArchiveFile(File file);

}  // namespace headrace
