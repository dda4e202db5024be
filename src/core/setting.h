#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace headrace {

/// A node of a pipeline's configuration that remembers where it was written.
struct Setting {
  enum class Form : uint8_t { kNull, kText, kList, kMap };

  Form form = Form::kNull;
  std::string key{};  ///< Its name in its parent, if that is a map.
  std::string text{};
  std::vector<Setting> children{};
  Place place{};
  /// What a relative path in `text` starts from.
  std::filesystem::path base{};
  /// Whether any of `text` came from a `${NAME}`.
  bool is_from_environment = false;

  const Setting* Find(std::string_view name) const {
    for (const Setting& child : children) {
      if (child.key == name && child.form != Form::kNull) return &child;
    }
    return nullptr;
  }
};

}  // namespace headrace
