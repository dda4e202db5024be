#include "core/status.h"

namespace headrace {

std::string Place::ToString() const {
  if (line == 0) return path;
  if (column == 0) return fmt::format("{}:{}", path, line);
  return fmt::format("{}:{}:{}", path, line, column);
}

std::string Error::ToString() const {
  std::string text = place.path.empty() ? message : place.ToString() + ": " + message;
  if (!stack.empty()) text += "\n" + stack;
  if (!hint.empty()) text += "\n  hint: " + hint;
  return text;
}

}  // namespace headrace
