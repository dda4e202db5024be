#pragma once

#include <string>
#include <vector>

#include "core/file.h"

namespace headrace {

/// From now on the process can compute, and use the descriptors that it has or is sent. It cannot
/// open a file or a socket, start a program, or signal another process.
Status ConfineToComputation();

/// The same, but it may also work with files. Where the kernel has Landlock, this thread and those
/// that it starts can open only what is under `folder`.
Status ConfineToFolder(const fs::path& folder);

/// For code that may use files and the network as its user can. Where the kernel lets the process
/// have a mount namespace, the `hidden` folders look empty. Where it has Landlock, the process can
/// neither undo that nor look into a process outside, such as at the engine's environment.
/// The process must have one thread.
Status ConfineFromEngine(const std::vector<std::string>& hidden);

}  // namespace headrace
