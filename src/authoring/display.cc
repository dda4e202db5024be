#include "authoring/display.h"

#include <algorithm>
#include <optional>

#include "core/secrets.h"
#include "core/text.h"
#include "formats/input_stream.h"
#include "formats/utf8.h"

namespace headrace::authoring {
namespace {

constexpr uintmax_t kLargestQuotedFile = uintmax_t{4} << 20;
/// How much of a long line is shown on each side of the caret.
constexpr size_t kContextBytes = 80;

bool ContinuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

size_t StartOfCharacter(std::string_view text, size_t at) {
  while (at > 0 && at < text.size() && ContinuesCharacter(text[at])) --at;
  return std::min(at, text.size());
}

bool IsSettingsFile(const fs::path& path) {
  const std::string extension = Lowercase(path.extension().native());
  return extension == ".yaml" || extension == ".yml" || extension == ".json";
}

/// Where the key or the value that starts at `at` ends.
size_t EndOfToken(std::string_view line, size_t at, bool is_key, bool is_in_braces) {
  if (const char quote = line[at]; quote == '"' || quote == '\'') {
    for (++at; at < line.size() && line[at] != quote;) at += line[at] == '\\' ? 2 : 1;
  }
  const std::string stops = std::string(is_key ? ":" : "") + (is_in_braces ? ",}]" : "");
  return std::min(line.find_first_of(stops, at), line.size());
}

/// A mistake can stop a pipeline before its secrets are known as such, and a misspelt option never
/// is. So of a line of settings only the keys are shown, and the values of a few. Moves `caret`.
std::string WithoutValues(std::string_view line, size_t& caret) {
  const std::vector<std::string_view> harmless =
      Split("type path function format mode when where query", ' ');
  const size_t given_caret = caret;
  std::string shown;
  std::string_view key;
  bool awaits_value = false;
  int depth = 0;
  for (size_t at = 0, end = 0; at < line.size(); at = end) {
    if (at <= given_caret) caret = shown.size();
    const char c = line[at];
    if (std::string_view(" \t{}[],:").find(c) != std::string_view::npos ||
        (c == '-' && key.empty())) {
      depth += c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
      awaits_value = c == ':' || (awaits_value && IsSpace(c));
      shown += c;
      end = at + 1;
      continue;
    }
    end = EndOfToken(line, at, !awaits_value, depth > 0);
    const std::string_view token = line.substr(at, end - at);
    const bool is_key = !awaits_value && end < line.size() && line[end] == ':';
    if (is_key) key = c == '"' ? token.substr(1, token.size() - 2) : token;
    const bool is_harmless = std::ranges::count(harmless, key) > 0 &&
                             token.find("//") == std::string_view::npos &&
                             token.find(": ") == std::string_view::npos;
    shown += is_key || is_harmless ? token : kMasked;
  }
  return shown;
}

std::optional<std::string> LineAt(const Place& place) {
  std::error_code failure;
  if (place.line <= 0 || fs::file_size(place.path, failure) > kLargestQuotedFile) return {};
  const Result<std::string> text = ReadText(place.path);
  if (!text.ok()) return {};
  const std::vector<std::string_view> lines = Split(*text, '\n');
  if (std::ssize(lines) < place.line) return {};
  std::string_view line = lines[place.line - 1];
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (Trim(line).empty() || !IsUtf8(line) || MaskSecrets(line) != line) return {};
  return std::string(line);
}

/// YAML's parser counts columns in bytes, and the languages in characters.
size_t OffsetOf(std::string_view line, const Place& place) {
  if (place.column <= 0) return line.find_first_not_of(" \t");
  if (IsSettingsFile(place.path)) return StartOfCharacter(line, place.column - 1);
  size_t at = 0;
  for (int column = 1; column < place.column && at < line.size(); ++column) {
    for (++at; at < line.size() && ContinuesCharacter(line[at]);) ++at;
  }
  return at;
}

std::string Quote(std::string text, const Place& place) {
  size_t caret = OffsetOf(text, place);
  // A test file can hold no secret: its settings are refused as arguments are.
  if (IsSettingsFile(place.path) && fs::path(place.path).stem().extension() != ".test")
    text = WithoutValues(text, caret);
  const std::string_view line = text;
  const size_t start = StartOfCharacter(line, caret - std::min(caret, kContextBytes));
  const size_t end = StartOfCharacter(line, caret + kContextBytes);
  const std::string before =
      (start > 0 ? "..." : "") + Printable(line.substr(start, caret - start));
  std::string padding;
  for (const char c : before) {
    if (!ContinuesCharacter(c)) padding += c == '\t' ? '\t' : ' ';
  }
  const std::string number = fmt::format("{:>5}", place.line);
  return fmt::format("{} | {}{}{}\n{:{}} | {}^", number, before, line.substr(caret, end - caret),
                     end < line.size() ? "..." : "", "", number.size(), padding);
}

}  // namespace

std::string ForPeople(std::string_view text) { return Printable(MaskSecrets(text)); }

std::string Excerpt(std::string_view text, size_t width) {
  // Masking comes first, since half a secret would not be recognised.
  const std::string masked = MaskSecrets(text);
  const size_t end = StartOfCharacter(masked, width);
  std::string excerpt;
  for (const char c : std::string_view(masked).substr(0, end))
    excerpt += c == '\n' ? std::string("\\n") : std::string(1, c);
  return end < masked.size() ? excerpt + "..." : excerpt;
}

std::pair<std::string, std::string> Contrast(std::string_view first, std::string_view second) {
  constexpr size_t kLead = 30;
  const std::string one = MaskSecrets(first);
  const std::string other = MaskSecrets(second);
  const size_t shared = std::ranges::mismatch(one, other).in1 - one.begin();
  if (shared <= 2 * kLead) return {Excerpt(one), Excerpt(other)};
  const size_t start = StartOfCharacter(one, shared - kLead);
  return {"..." + Excerpt(one.substr(start)), "..." + Excerpt(other.substr(start))};
}

std::string Indent(std::string_view lines, size_t spaces) {
  std::string indented;
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  for (const std::string_view line : Split(lines, '\n'))
    indented.append(spaces, ' ').append(line).append("\n");
  return indented;
}

std::string DescribeOrigin(std::string_view split_name, const Origin& origin) {
  if (origin.line == 0) return fmt::format("{}, row {}", split_name, origin.record);
  return fmt::format("{}:{}", split_name, origin.line);
}

std::string Diagnose(const Error& error) {
  const std::optional<std::string> line = LineAt(error.place);
  if (!line) return error.ToString();
  Error quoted = error;
  quoted.message += "\n" + Quote(*line, error.place);
  return quoted.ToString();
}

}  // namespace headrace::authoring
