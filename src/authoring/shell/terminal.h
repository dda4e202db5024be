#pragma once

#include "authoring/shell/shell.h"

namespace headrace::authoring {

/// Feeds the shell from standard input until that ends or the person quits. A terminal gets line
/// editing and history. `interrupted` is cleared before each entry.
Status Converse(Shell& shell, std::atomic<bool>& interrupted);

}  // namespace headrace::authoring
