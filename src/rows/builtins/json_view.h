#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

/// A value in text that JsonScanner has passed, and that is therefore valid and has no white space.
/// Numbers keep their digits, and strings and keys their escapes.
class JsonView {
 public:
  struct Member;

  /// An absent value.
  JsonView() = default;
  explicit JsonView(std::string_view text) : text_(text) {}

  std::string_view text() const { return text_; }
  bool exists() const { return !text_.empty(); }
  /// Neither absent nor null.
  bool has_value() const { return exists() && text_.front() != 'n'; }
  bool is_object() const { return text_.starts_with('{'); }
  bool is_array() const { return text_.starts_with('['); }
  bool is_string() const { return text_.starts_with('"'); }

  std::string_view unquoted() const {
    return is_string() ? text_.substr(1, text_.size() - 2) : text_;
  }
  /// Nothing unless it is a string of whole characters.
  std::optional<std::string> Unescaped() const;
  /// From a number, or a string of digits.
  std::optional<int64_t> Integer() const;

  /// An object's members, or an array's items with empty keys. Nothing for other values.
  std::vector<Member> Members() const;
  /// Absent if this is not an object with that key.
  JsonView operator[](std::string_view key) const;

 private:
  /// Reads the member that starts at `at`, and moves past it and its comma.
  Member Next(size_t& at) const;

  std::string_view text_;
};

struct JsonView::Member {
  std::string_view key;
  JsonView value;
};

/// Begins the next member of the object that `out` ends in.
inline void AppendKey(std::string_view escaped_key, std::string& out) {
  out.append(out.ends_with('{') ? "\"" : ",\"").append(escaped_key).append("\":");
}

}  // namespace headrace
