#pragma once

// Python's stable ABI. A null Ref or a false result means that an exception is set.

#define Py_LIMITED_API 0x030A0000  // NOLINT(readability-identifier-naming)
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <memory>
#include <optional>
#include <string_view>

namespace headrace::python {

struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Ref = std::unique_ptr<PyObject, DropReference>;

inline Ref Share(PyObject* object) {
  Py_INCREF(object);
  return Ref(object);
}

inline Ref NewText(std::string_view utf8, const char* errors = nullptr) {
  return Ref(PyUnicode_DecodeUTF8(utf8.data(), std::ssize(utf8), errors));
}

/// Good for as long as `text` is.
inline std::optional<std::string_view> Utf8Of(PyObject* text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text, &size);
  return data == nullptr ? std::nullopt : std::optional(std::string_view(data, size));
}

inline std::string_view BytesOf(PyObject* bytes) {
  return {PyBytes_AsString(bytes), static_cast<size_t>(PyBytes_Size(bytes))};
}

template <typename... Objects>
Ref Call(PyObject* function, Objects*... arguments) {
  return Ref(PyObject_CallFunctionObjArgs(function, arguments..., nullptr));
}

/// What headrace_host/values.py has for C++ to call.
struct Helpers {
  /// Makes a value, at a path of keys, into one that JSON has or into bytes that are its JSON.
  PyObject* plain = nullptr;
  PyObject* plain_key = nullptr;
  /// Makes what user code gave into text, a dict or an iterator of outputs.
  PyObject* plain_output = nullptr;
  /// The exception for a message of ours.
  PyObject* refusal = nullptr;
};

}  // namespace headrace::python
