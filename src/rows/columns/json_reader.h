#pragma once

// What the walks over a JSON record share.

#include <simdjson.h>

#include "core/messages.h"
#include "core/text.h"
#include "formats/json_scanner.h"

namespace headrace {

using JsonValue = simdjson::ondemand::value;
using JsonType = simdjson::ondemand::json_type;

/// A number or a boolean as it is written.
inline std::string_view LiteralOf(JsonValue& value) { return Trim(value.raw_json_token()); }

class JsonReader {
 public:
  /// Calls `walk` with the object in `message`, which lies in a Messages buffer. False if it is no
  /// object, if `walk` fails, or if more follows. What `walk` passes over is not validated.
  template <typename Walk>
  bool Read(std::string_view message, const Walk& walk) {
    simdjson::ondemand::document document;
    simdjson::ondemand::object object;
    return !parser_.iterate(message.data(), message.size(), message.size() + SharedBuffer::kPadding)
                .get(document) &&
           !document.get_object().get(object) && walk(object) && document.at_end();
  }

  /// What is wrong with `message`, if it is not a valid JSON object.
  Status Check(std::string_view message) {
    if (scanner_.Scan(message) != JsonScanner::Outcome::kValid) return scanner_.Explain();
    if (scanner_.text().starts_with('{')) return {};
    return Failed("only a JSON object can be a row, and this is {:.40}", scanner_.text());
  }

  /// The value without white space, until the next call. Nothing if it is not valid.
  std::optional<std::string_view> TextOf(JsonValue& value) {
    std::string_view raw;
    if (value.raw_json().get(raw) || scanner_.ScanCopy(raw) != JsonScanner::Outcome::kValid)
      return {};
    return scanner_.text();
  }

 private:
  simdjson::ondemand::parser parser_;
  JsonScanner scanner_;
};

}  // namespace headrace
