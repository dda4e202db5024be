#include "rows/sql/query_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "hosts/sql/quoting.h"
#include "hosts/sql/requests.h"

namespace headrace::sql {
namespace {

constexpr std::string_view kSourcePlaceholder = "<SRC>";

bool IsWordCharacter(char c) {
  return IsDigit(c) || c == '_' || c < 0 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

size_t SizeThrough(std::string_view text, size_t from, std::string_view closing) {
  const size_t found = text.find(closing, from);
  return found == std::string_view::npos ? text.size() : found + closing.size();
}

size_t SizeOfQuoted(std::string_view text, size_t opening, bool has_backslashes) {
  for (size_t i = opening + 1; i < text.size(); ++i) {
    const bool is_mark = text[i] == text[opening];
    if (is_mark && (i + 1 == text.size() || text[i + 1] != text[i])) return i + 1;
    if (is_mark || (has_backslashes && text[i] == '\\')) ++i;
  }
  return text.size();
}

size_t SizeOfComment(std::string_view text) {
  for (size_t i = 0, depth = 0; i + 1 < text.size(); ++i) {
    const std::string_view pair = text.substr(i, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth += pair == "/*" ? 1 : -1;
    if (++i; depth == 0) return i + 1;
  }
  return text.size();
}

bool IsBlank(std::string_view token) {
  return IsSpace(token[0]) || token.starts_with("--") || token.starts_with("/*");
}

/// A word, a quoted text or name, a comment, or one other character.
std::string_view TakeToken(std::string_view& text) {
  const auto word_from = [&](size_t start) -> size_t {
    return std::ranges::find_if_not(text.substr(start), IsWordCharacter) - text.begin();
  };
  size_t size = std::max<size_t>(word_from(0), 1);
  if (text.starts_with("--")) {
    size = SizeThrough(text, 0, "\n");
  } else if (text.starts_with("/*")) {
    size = SizeOfComment(text);
  } else if (text.starts_with(kSourcePlaceholder)) {
    size = kSourcePlaceholder.size();
  } else if (text.starts_with("e'") || text.starts_with("E'")) {
    size = SizeOfQuoted(text, 1, true);
  } else if (text[0] == '\'' || text[0] == '"' || text[0] == '`') {
    size = SizeOfQuoted(text, 0, false);
  } else if (text[0] == '$' && text.substr(word_from(1)).starts_with('$')) {
    size = SizeThrough(text, word_from(1) + 1, text.substr(0, word_from(1) + 1));
  }
  return std::exchange(text, text.substr(size)).substr(0, size);
}

std::string Unquote(std::string_view token) {
  std::string name;
  for (size_t i = 1; i + 1 < token.size(); i += token[i] == token[0] ? 2 : 1) name += token[i];
  return name;
}

std::string AsStrftime(std::string_view format) {
  if (format.find('%') != std::string_view::npos) return std::string(format);
  static constexpr auto kLetters = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"yyyy", "%Y"}, {"yy", "%y"},     {"MMMM", "%B"}, {"MMM", "%b"},  {"MM", "%m"},
       {"M", "%-m"},   {"dd", "%d"},     {"d", "%-d"},   {"EEEE", "%A"}, {"EEE", "%a"},
       {"HH", "%H"},   {"H", "%-H"},     {"hh", "%I"},   {"h", "%-I"},   {"mm", "%M"},
       {"ss", "%S"},   {"SSSSSS", "%f"}, {"SSS", "%g"},  {"a", "%p"},    {"XXX", "%z"},
       {"X", "%z"},    {"Z", "%z"}});
  std::string pattern;
  for (bool is_literal = false; !format.empty();) {
    const auto* known = std::ranges::find_if(
        kLetters, [&](const auto& each) { return format.starts_with(each.first); });
    if (!is_literal && known != kLetters.end()) {
      pattern += known->second;
      format.remove_prefix(known->first.size());
      continue;
    }
    const char c = format.front();
    format.remove_prefix(1);
    if (c == '\'') {
      is_literal = !is_literal;
    } else {
      // DuckDB refuses %_, which keeps a letter that we do not know from passing for text.
      pattern += !is_literal && c != 'T' && c > '9' && c != '_' && IsWordCharacter(c)
                     ? fmt::format("%_{}", c)
                     : std::string(1, c);
    }
  }
  return pattern;
}

}  // namespace

std::vector<Statement> SplitStatements(std::string_view script) {
  std::vector<Statement> statements;
  bool is_open = false;
  for (std::string_view rest = script; !rest.empty();) {
    const std::string_view token = TakeToken(rest);
    if (token == ";") is_open = false;
    if (token == ";" || (!is_open && IsBlank(token))) continue;
    const bool is_first = !std::exchange(is_open, true);
    if (is_first) statements.push_back({"", static_cast<size_t>(token.data() - script.data())});
    std::string& text = statements.back().text;
    if (token == kSourcePlaceholder) {
      text += "\"src\"";
    } else if (token[0] == '`') {
      text += QuoteName(Unquote(token));
    } else if (is_first && Lowercase(token) == "cache") {
      text = "CREATE TEMP";
      statements.back().growth = text.size() - token.size();
    } else {
      text += token;
    }
  }
  return statements;
}

std::vector<std::string> NamesIn(std::string_view query) {
  std::vector<std::string> names = SpeltNamesIn(query);
  std::ranges::transform(names, names.begin(), Lowercase);
  return names;
}

std::vector<std::string> SpeltNamesIn(std::string_view query) {
  std::vector<std::string> names;
  while (!query.empty()) {
    const std::string_view token = TakeToken(query);
    if (token[0] == '"' || IsWordCharacter(token[0]))
      names.emplace_back(token[0] == '"' ? Unquote(token) : token);
  }
  return names;
}

std::string WithRowNumbers(std::string_view query, bool at_every_depth) {
  std::string numbered;
  int depth = 0;
  bool is_due = false;
  std::string previous;
  while (!query.empty()) {
    const std::string_view token = TakeToken(query);
    const std::string word = Lowercase(token);
    if (!IsBlank(token) && word != "all" && std::exchange(is_due, false))
      numbered += fmt::format(" {}, ", kRowColumn);
    // Brackets around the whole query do not count.
    if (token == "(" && !previous.empty()) ++depth;
    if (token == ")") --depth;
    if (word == "select")
      is_due = (at_every_depth || depth == 0) && previous != "." && previous != "as";
    if (!IsBlank(token) && (token != "(" || !previous.empty())) previous = word;
    numbered += token;
  }
  return numbered;
}

std::string QuotePath(std::string_view path) {
  if (path.starts_with('"')) return std::string(path);
  std::vector<std::string> parts;
  for (const std::string_view part : Split(path, '.')) parts.push_back(QuoteName(part));
  return Join(parts, ".");
}

std::string ReadTime(const std::string& value, const std::string& format) {
  const std::string unit = Lowercase(format);
  if (unit == "epoch_seconds")
    return fmt::format("make_timestamp(CAST(CAST({} AS DOUBLE) * 1e6 AS BIGINT))", value);
  if (unit == "epoch_millis") return fmt::format("epoch_ms(CAST({} AS BIGINT))", value);
  if (unit == "epoch_micros") return fmt::format("make_timestamp(CAST({} AS BIGINT))", value);
  const std::string text = fmt::format("CAST({} AS VARCHAR)", value);
  const bool has_offset = AsStrftime(format).ends_with("%z");  // Which DuckDB will not take as `Z`.
  const std::string moment =
      format.empty() ? fmt::format("CAST({} AS TIMESTAMPTZ)", value)
                     : fmt::format("strptime({}, {})",
                                   has_offset ? "regexp_replace(" + text + ", 'Z$', '+00')" : text,
                                   QuoteText(AsStrftime(format)));
  return fmt::format("make_timestamp(epoch_us({}))", moment);
}

std::string FormatTime(const std::string& timestamp, const std::string& format) {
  const std::string unit = Lowercase(format);
  if (unit == "epoch_seconds") return fmt::format("CAST(floor(epoch({})) AS BIGINT)", timestamp);
  if (unit == "epoch_millis") return fmt::format("epoch_ms({})", timestamp);
  if (unit == "epoch_micros") return fmt::format("epoch_us({})", timestamp);
  return fmt::format("strftime({}, {})", timestamp, QuoteText(AsStrftime(format)));
}

}  // namespace headrace::sql
