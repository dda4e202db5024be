#include "formats/framer.h"

#include <algorithm>

#include "core/text.h"

namespace headrace {
namespace {

/// Whether a first line can only be the start of a document that spans lines.
bool OpensDocument(std::string_view line) {
  return line == "{" || (line.starts_with('[') &&
                         (line.size() == 1 || line.ends_with("},") || line.ends_with('{')));
}

bool IsByteOrderMarkByte(char c) { return c == '\xEF' || c == '\xBB' || c == '\xBF'; }

}  // namespace

Framer::Framer(Format format, std::string_view head) : format_(format) {
  if (head.find('\n') == std::string_view::npos && Trim(head).find('\r') != std::string_view::npos)
    newline_ = '\r';
  const std::string_view text = Trim(head);
  if (format == Format::kJsonLines && OpensDocument(Trim(text.substr(0, text.find(newline_))))) {
    format_ = Format::kJson;
  }
}

size_t Framer::SkipGap(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == newline_) {
      ++state_.line;
      continue;
    }
    if (format_ == Format::kCsv) {
      if (c == '\r' || c == '\n' || c == '\x1A' || state_.line < first_line_) continue;
      return i;
    }
    // Old Windows tools end a file with Control-Z.
    if (c == '\r' || c == '\n' || (format_ != Format::kText && (IsSpace(c) || c == '\x1A')))
      continue;
    if (format_ != Format::kJson) return i;
    // Files joined with `cat` have byte-order marks between documents.
    if (c == ',' || (!state_.in_array && IsByteOrderMarkByte(c))) continue;
    if (c == (state_.in_array ? ']' : '[')) {
      state_.in_array = !state_.in_array;
      continue;
    }
    depth_ = 0;
    started_ = in_string_ = escaped_ = false;
    return i;
  }
  return kMore;
}

size_t Framer::FindEnd(std::string_view text) {
  return format_ == Format::kJson ? FindDocumentEnd(text) : text.find(newline_);
}

size_t Framer::FindDocumentEnd(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (in_string_ && !escaped_) {
      const auto is_special = [](char c) { return c == '"' || c == '\\' || c == '\n'; };
      i = std::find_if(text.begin() + i, text.end(), is_special) - text.begin();
      if (i == text.size()) break;
    }
    const char c = text[i];
    const bool at_line_start = std::exchange(previous_, c) == newline_;
    const bool is_first = !std::exchange(started_, true);

    if (c == newline_) {
      // No string spans lines, so one stray quote cannot swallow the rest of the file.
      in_string_ = escaped_ = false;
      if (depth_ == 0) return i;
      ++state_.line;
    } else if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (depth_ == 0 && !is_first) {
      // A bare value, or junk: it runs to the end of its line or its array element.
      if (state_.in_array && (c == ',' || c == ']')) return i;
    } else if (c == '{' && at_line_start && !is_first && last_token_ != '[' && last_token_ != ',' &&
               last_token_ != ':') {
      return i;  // The document before this line was cut short.
    } else if (c == '{' || c == '[') {
      ++depth_;
    } else if ((c == '}' || c == ']') && depth_ > 0) {
      if (--depth_ == 0) return i + 1;
    } else if (c == '"') {
      in_string_ = true;
    }
    if (!IsSpace(c)) last_token_ = c;
  }
  return kMore;
}

}  // namespace headrace
