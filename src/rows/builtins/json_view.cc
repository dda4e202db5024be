#include "rows/builtins/json_view.h"

#include <charconv>

#include "core/json.h"

namespace headrace {
namespace {

/// The index of the quote that closes the one at `at`.
size_t ClosingQuote(std::string_view text, size_t at) {
  for (++at; text[at] != '"'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return at;
}

/// The index of the comma or bracket after the value that starts at `at`.
size_t EndOfValue(std::string_view text, size_t at) {
  for (int depth = 0;; ++at) {
    const char c = text[at];
    if (c == '"') {
      at = ClosingQuote(text, at);
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']' ? depth-- == 0 : c == ',' && depth == 0) {
      return at;
    }
  }
}

}  // namespace

std::optional<std::string> JsonView::Unescaped() const {
  if (!is_string()) return std::nullopt;
  Json parsed = Json::parse(text_, nullptr, false);
  if (!parsed.is_string()) return std::nullopt;
  return std::move(parsed.get_ref<std::string&>());
}

std::optional<int64_t> JsonView::Integer() const {
  const std::string_view digits = unquoted();
  int64_t number = 0;
  const auto [rest, failure] = std::from_chars(digits.begin(), digits.end(), number);
  if (failure != std::errc() || rest != digits.end()) return std::nullopt;
  return number;
}

JsonView::Member JsonView::Next(size_t& at) const {
  Member member;
  if (is_object()) {
    const size_t quote = ClosingQuote(text_, at);
    member.key = text_.substr(at + 1, quote - at - 1);
    at = quote + 2;
  }
  const size_t end = EndOfValue(text_, at);
  member.value = JsonView(text_.substr(at, end - at));
  at = end + 1;
  return member;
}

std::vector<JsonView::Member> JsonView::Members() const {
  std::vector<Member> members;
  if (!is_object() && !is_array()) return members;
  for (size_t at = 1; at + 1 < text_.size();) members.push_back(Next(at));
  return members;
}

JsonView JsonView::operator[](std::string_view key) const {
  for (size_t at = 1; is_object() && at + 1 < text_.size();) {
    // Comparing spares a search for the end of the key that is wanted.
    if (const size_t value = at + key.size() + 3; value < text_.size() && text_[value - 2] == '"' &&
                                                  text_[value - 1] == ':' &&
                                                  text_.substr(at + 1, key.size()) == key) {
      return JsonView(text_.substr(value, EndOfValue(text_, value) - value));
    }
    Next(at);
  }
  return {};
}

}  // namespace headrace
