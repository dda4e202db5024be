#include "hosts/javascript/source_map.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "core/text.h"

namespace headrace::javascript {
namespace {

/// Takes a base-64 VLQ: five bits a digit from the lowest, a sixth for "more", and the sign first.
int TakeNumber(std::string_view& digits) {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  uint32_t bits = 0;
  for (uint32_t shift = 0; !digits.empty() && shift < 32; shift += 5) {
    const auto digit = static_cast<uint32_t>(kAlphabet.find(digits.front()));
    digits.remove_prefix(1);
    bits |= (digit & 31U) << shift;
    if ((digit & 32U) == 0) break;
  }
  const auto magnitude = static_cast<int>(bits >> 1U);
  return (bits & 1U) == 0 ? magnitude : -magnitude;
}

}  // namespace

SourceMap::SourceMap(const Json& script) {
  if (!script.contains("map")) return;
  path_ = script["path"];
  sources_ = script["map"]["sources"];
  mappings_ = script["map"]["mappings"];
}

void SourceMap::Decode() const {
  const std::string mappings = std::exchange(mappings_, "");
  Segment last;
  for (const std::string_view line : Split(mappings, ';')) {
    for (std::string_view digits : Split(line, ',')) {
      last.generated_column += TakeNumber(digits);
      if (digits.empty()) continue;
      last.source += TakeNumber(digits);
      last.line += TakeNumber(digits);
      last.column += TakeNumber(digits);
      segments_.push_back(last);
    }
    ++last.generated_line;
    last.generated_column = 0;
  }
}

Place SourceMap::Original(Place generated) const {
  if (empty() || generated.path != path_) return generated;
  if (!mappings_.empty()) Decode();
  const std::pair wanted(generated.line - 1, generated.column - 1);
  const auto after = std::ranges::upper_bound(segments_, wanted, {}, [](const Segment& segment) {
    return std::pair(segment.generated_line, segment.generated_column);
  });
  if (after == segments_.begin() || after[-1].generated_line != wanted.first) return {path_};
  const Segment& found = after[-1];
  return {sources_.at(found.source), found.line + 1, found.column + 1};
}

}  // namespace headrace::javascript
