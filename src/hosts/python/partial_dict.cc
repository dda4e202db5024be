#include "hosts/python/partial_dict.h"

#include <algorithm>

namespace headrace::python {

PartialDict::PartialDict(const std::vector<std::string>& keys, JsonScanner& scanner)
    : scanner_(scanner), marker_(Call(reinterpret_cast<PyObject*>(&PyBaseObject_Type))) {
  // Interned like the code's own constants, they are found by address.
  for (const std::string& key : keys)
    wanted_.emplace_back(PyUnicode_InternFromString(key.c_str()),
                         scanner.Want(JsonScanner::kRoot, key));
}

Ref PartialDict::Build(JsonReader& reader) {
  given_.clear();
  for (const auto& [key, index] : wanted_) {
    if (const JsonScanner::Member& member = scanner_.members()[index]; member.found())
      given_.push_back({.key = key.get(), .place = member});
  }
  std::ranges::sort(given_, {}, [](const Given& given) { return given.place.key; });

  const std::string_view text = scanner_.text();
  size_t next = 1;
  const auto hidden_until = [&](size_t end) {
    return end > next ? text.substr(next, end - next) : std::string_view();
  };
  Ref dict(PyDict_New());
  if (!dict) return nullptr;
  for (Given& given : given_) {
    given.hidden_before = hidden_until(given.place.key - 1);
    next = given.place.end + 1;
    const char* p = text.data() + given.place.value;
    const Ref value = reader.Value(p);
    if (!value || PyDict_SetItem(dict.get(), given.key, value.get()) != 0) return nullptr;
  }
  hidden_at_end_ = hidden_until(text.size() - 1);
  return PyDict_SetItem(dict.get(), marker_.get(), Py_None) == 0 ? std::move(dict) : nullptr;
}

}  // namespace headrace::python
