#include "rows/builtins/cdc/placeholders.h"

#include <algorithm>

#include "core/json.h"
#include "formats/utf8.h"

namespace headrace {
namespace {

/// For an array of UUIDs: the name-based UUID of kDefaultPlaceholder.
constexpr std::string_view kUuidList = R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])";

}  // namespace

Placeholders::Placeholders(const std::string& placeholder) {
  const std::string text = Dump(placeholder);
  const std::string bytes = Dump(Base64(placeholder));
  const std::string integers = Dump(std::vector<int>(placeholder.begin(), placeholder.end()));
  const std::string hstore = fmt::format("{{{0}:{0}}}", text);
  spellings_ = {text,     '[' + text + ']', bytes,        '[' + bytes + ']',
                integers, hstore,           Dump(hstore), std::string(kUuidList)};
  // Without the quotes, which are too common to search for quickly.
  traces_ = {std::string(JsonView(text).unquoted()), std::string(JsonView(bytes).unquoted()),
             integers, std::string(kUuidList)};
}

bool Placeholders::MayBeIn(JsonView row) const {
  return std::ranges::any_of(traces_, [&](const std::string& trace) {
    return row.text().find(trace) != std::string_view::npos;
  });
}

bool Placeholders::Matches(JsonView value) const {
  return std::ranges::find(spellings_, value.text()) != spellings_.end();
}

void Placeholders::Resolve(JsonView row, JsonView before, std::string& out,
                           std::string& unchanged) const {
  out = "{";
  for (auto [key, value] : row.Members()) {
    AppendKey(key, out);
    if (Matches(value)) {
      value = before[key];
      // An old row of only the key has nulls and empty values, which no large value can have been.
      if (!value.has_value() || value.text().size() <= 2 || Matches(value)) {
        value = JsonView("null");
        unchanged.append(unchanged.empty() ? "\"" : ",\"").append(key).append("\"");
      }
    }
    out += value.text();
  }
  out += '}';
}

}  // namespace headrace
