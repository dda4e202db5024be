#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/json_scanner.h"
#include "hosts/python/json_reader.h"

namespace headrace::python {

/// The fast path: a dict with only the top-level members that the code can touch, and then a
/// marker. headrace_host/fields.py has proved that the code cannot tell.
class PartialDict {
 public:
  struct Given {
    PyObject* key;
    /// The members between the previous one and this, as JSON with no comma at either end.
    std::string_view hidden_before{};
    JsonScanner::Member place{};
  };

  /// Has `scanner` look for `keys`, none of which needs an escape in JSON.
  PartialDict(const std::vector<std::string>& keys, JsonScanner& scanner);

  /// Of the object that the scanner has just passed, which is not irregular.
  Ref Build(JsonReader& reader);

  PyObject* marker() const { return marker_.get(); }
  /// In the record's order.
  std::span<const Given> given() const { return given_; }
  std::string_view hidden_at_end() const { return hidden_at_end_; }

 private:
  const JsonScanner& scanner_;
  std::vector<std::pair<Ref, uint32_t>> wanted_;
  Ref marker_;
  std::vector<Given> given_;
  std::string_view hidden_at_end_;
};

}  // namespace headrace::python
