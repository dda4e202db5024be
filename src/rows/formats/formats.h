#pragma once

#include "core/rows_module.h"

namespace headrace {

/// The file formats that hold rows.
const RowFormats& TheRowFormats();

}  // namespace headrace
