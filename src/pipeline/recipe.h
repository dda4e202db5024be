#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/file.h"
#include "core/records.h"
#include "core/setting.h"

namespace headrace {

/// A pipeline as the user stated it: perhaps a file, and then settings laid over it. Flags are such
/// settings. It holds `${NAME}` as written, so it can be stored without the environment's secrets.
struct Recipe {
  struct Assignment {
    /// Such as {"steps", "0", "timeout"}.
    std::vector<std::string> path;
    std::string value;
    /// How the user wrote it, for errors.
    std::string flag;
    /// Where a relative path in the value starts.
    fs::path directory = fs::current_path();
  };

  fs::path file{};
  std::vector<Assignment> assignments{};
  /// Set in a stored recipe: the same steps can then be made when the input is long gone.
  std::optional<Shape> source_shape{};

  /// Adds `--set KEY=VALUE`.
  Status Set(std::string_view assignment);

  std::string ToText() const;
  static Result<Recipe> FromText(std::string_view text);

  /// Reads the file and applies the assignments and the environment.
  Result<Setting> Resolve() const;
};

}  // namespace headrace
