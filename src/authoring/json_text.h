#pragma once

// Takes JSON apart as text, so that no number passes through a double.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::authoring {

/// The spelling that the functions below take: no spaces, and one way to write each string.
/// Nothing if `text` is not JSON.
std::optional<std::string> CanonicalJson(std::string_view text);

struct JsonPart {
  /// As spelt between its quotes. Empty for an item of a list.
  std::string_view key;
  std::string_view value;
};

/// The members of a canonical object, or the items of a canonical list.
std::vector<JsonPart> PartsOf(std::string_view json);

/// "object", "list", "string", "number", "boolean" or "null".
std::string_view JsonTypeOf(std::string_view json);

/// The same text for all spellings of a JSON number, however long it is.
std::string NormalNumber(std::string_view number);

}  // namespace headrace::authoring
