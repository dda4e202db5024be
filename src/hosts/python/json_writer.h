#pragma once

#include <fmt/format.h>

#include <array>

#include "core/limits.h"
#include "hosts/python/json_reader.h"
#include "hosts/python/partial_dict.h"

namespace headrace::python {

/// Writes Python values as compact JSON.
class JsonWriter {
 public:
  JsonWriter(const Helpers& helpers, JsonReader& reader) : helpers_(helpers), reader_(reader) {}

  /// A dict that descends from `partial`, if there is one, gets back the members that were hidden.
  /// The text is good until the next call.
  std::optional<std::string_view> Write(PyObject* value, const PartialDict* partial = nullptr);
  /// Whether the last text is surely within the limit on nesting.
  bool is_shallow() const { return is_shallow_; }
  /// Whether any value has gone to Helpers::plain since this was last asked.
  bool TakeConverted() { return std::exchange(has_converted_, false); }

 private:
  bool Value(PyObject* value, int depth);
  bool Other(PyObject* value, int depth);
  bool Dict(PyObject* dict, int depth);
  bool Spliced(PyObject* dict, int depth);
  /// Those from `position` on, each followed by a comma.
  bool Members(PyObject* dict, Py_ssize_t position, int depth);
  bool Member(PyObject* key, PyObject* value, int depth);
  bool Sequence(PyObject* sequence, int depth);
  bool Integer(PyObject* number);
  bool Real(PyObject* number);
  bool String(PyObject* text);
  void Escape(std::string_view text, bool has_surrogates);
  /// Puts `bracket` in place of the last comma.
  void Close(char bracket);
  void Append(std::string_view text) { out_.append(text.begin(), text.end()); }
  bool Refuse(const char* message) const;

  const Helpers& helpers_;
  JsonReader& reader_;
  const PartialDict* partial_ = nullptr;
  fmt::memory_buffer out_;
  /// By depth: the key of the member in hand, or None in a list.
  std::array<PyObject*, kMaxNesting + 1> path_;
  bool is_shallow_ = true;
  bool has_converted_ = false;
};

}  // namespace headrace::python
