#pragma once

#include "core/file.h"

namespace headrace {

/// From now on the process can compute, and use the descriptors that it has or is sent. It cannot
/// open a file or a socket, start a program, or signal another process.
Status ConfineToComputation();

/// The same, but it may also work with files. Where the kernel has Landlock, this thread and those
/// that it starts can open only what is under `folder`.
Status ConfineToFolder(const fs::path& folder);

}  // namespace headrace
