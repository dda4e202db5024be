#pragma once

#include "core/status.h"

namespace headrace {

/// From now on the process can compute, and use the descriptors that it has or is sent. It cannot
/// open a file or a socket, start a program, or signal another process.
Status ConfineToComputation();

}  // namespace headrace
