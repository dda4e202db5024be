#include "authoring/cases/yaml_braces.h"

#include <algorithm>

namespace headrace::authoring {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

bool IsAmong(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

size_t ClosingQuote(std::string_view yaml, size_t at) {
  const char quote = yaml[at];
  for (++at; at < yaml.size(); ++at) {
    if (quote == '"' ? yaml[at] == '\\' : yaml.substr(at, 2) == "''") {
      ++at;
    } else if (yaml[at] == quote) {
      break;
    }
  }
  return at;
}

}  // namespace

std::vector<ByteSpan> MembersInBraces(std::string_view yaml, size_t from) {
  std::vector<ByteSpan> members;
  bool starts_member = true;
  // A quote inside unquoted text, as in `it's`, opens nothing.
  bool is_in_text = false;
  int depth = 1;
  for (size_t at = std::min(yaml.find('{', from), yaml.size()) + 1; at < yaml.size(); ++at) {
    const char c = yaml[at];
    if (IsAmong(c, kSpaces)) continue;
    if (c == '#' && (!is_in_text || IsAmong(yaml[at - 1], kSpaces))) {
      at = std::min(yaml.find('\n', at), yaml.size());
      continue;
    }
    depth += static_cast<int>(IsAmong(c, "{[")) - static_cast<int>(IsAmong(c, "}]"));
    if (depth == 0) break;
    if (depth == 1 && c == ',') {
      starts_member = true;
      is_in_text = false;
      continue;
    }
    if (starts_member) members.push_back({at, at});
    starts_member = false;
    if (!is_in_text && IsAmong(c, "\"'")) {
      at = ClosingQuote(yaml, at);
    } else if (!is_in_text && IsAmong(c, "&!")) {
      at = std::min(yaml.find_first_of(" \t\r\n,]}", at), yaml.size()) - 1;
    } else {
      const bool ends_key = c == ':' && (!is_in_text || yaml.find_first_of(kSpaces, at) == at + 1);
      is_in_text = !ends_key && !IsAmong(c, "{[]},");
    }
    members.back().end = at + 1;
  }
  return members;
}

}  // namespace headrace::authoring
