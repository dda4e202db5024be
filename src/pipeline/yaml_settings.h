#pragma once

#include "core/file.h"
#include "core/setting.h"

namespace headrace {

/// Relative paths in it start from the file's folder.
Result<Setting> ReadYamlSettings(const fs::path& path);

/// Replaces `${NAME}` and `${NAME:-fallback}` in values; `$${` is a literal `${`. It works on
/// parsed values, so no variable can change the pipeline's structure.
Status ExpandEnvironment(Setting& setting);

}  // namespace headrace
