#include "hosts/python/json_writer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/limits.h"

namespace headrace::python {
namespace {

/// Whether any of eight bytes is a quote, a backslash or a control character.
bool NeedsEscape(uint64_t word) {
  constexpr uint64_t kOnes = 0x0101010101010101ULL;
  const auto has_less = [](uint64_t bytes, uint64_t limit) {
    return (bytes - (kOnes * limit)) & ~bytes & (kOnes * 0x80);
  };
  return (has_less(word, 0x20) | has_less(word ^ (kOnes * '"'), 1) |
          has_less(word ^ (kOnes * '\\'), 1)) != 0;
}

bool NeedsEscape(char c) { return static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\'; }

size_t PlainPrefix(std::string_view text) {
  size_t size = 0;
  for (uint64_t word = 0; size + sizeof word <= text.size(); size += sizeof word) {
    std::memcpy(&word, text.data() + size, sizeof word);
    if (NeedsEscape(word)) break;
  }
  while (size < text.size() && !NeedsEscape(text[size])) ++size;
  return size;
}

}  // namespace

std::optional<std::string_view> JsonWriter::Write(PyObject* value, const PartialDict* partial) {
  out_.clear();
  partial_ = partial;
  is_shallow_ = true;
  if (!Value(value, 0)) return std::nullopt;
  return std::string_view(out_.data(), out_.size());
}

bool JsonWriter::Refuse(const char* message) const {
  PyErr_SetString(helpers_.refusal, message);
  return false;
}

bool JsonWriter::Value(PyObject* value, int depth) {
  const PyTypeObject* type = Py_TYPE(value);
  if (type == &PyUnicode_Type) return String(value);
  if (type == &PyLong_Type) return Integer(value);
  if (type == &PyFloat_Type) return Real(value);
  if (type == &PyBool_Type || value == Py_None) {
    Append(value == Py_None ? "null" : value == Py_True ? "true" : "false");
    return true;
  }
  if (depth >= kMaxNesting || out_.size() > kMaxRecordBytes) {
    return Refuse(
        depth >= kMaxNesting
            ? "the result holds itself, or is nested deeper than the limit of 1,000 levels"
            : "the result is over the limit of 64 MiB");
  }
  // Converting a value runs user code, which could free its container.
  const Ref held = Share(value);
  if (type == &PyDict_Type) return Dict(value, depth + 1);
  if (type == &PyList_Type || type == &PyTuple_Type) return Sequence(value, depth + 1);
  return Other(value, depth);
}

bool JsonWriter::Other(PyObject* value, int depth) {
  const Ref path(PyTuple_New(depth));
  for (int i = 0; i < depth && path; ++i)
    PyTuple_SetItem(path.get(), i, Share(path_[i + 1]).release());
  const Ref plain = path ? Call(helpers_.plain, value, path.get()) : nullptr;
  has_converted_ = true;
  if (!plain) return false;
  if (Py_TYPE(plain.get()) != &PyBytes_Type) return Value(plain.get(), depth);
  Append(BytesOf(plain.get()));
  return true;
}

void JsonWriter::Close(char bracket) {
  if (out_[out_.size() - 1] == ',') out_.resize(out_.size() - 1);
  out_.push_back(bracket);
}

bool JsonWriter::Dict(PyObject* dict, int depth) {
  out_.push_back('{');
  const bool is_partial = partial_ != nullptr && PyDict_Contains(dict, partial_->marker()) == 1;
  if (!(is_partial ? Spliced(dict, depth) : Members(dict, 0, depth))) return false;
  Close('}');
  return true;
}

bool JsonWriter::Members(PyObject* dict, Py_ssize_t position, int depth) {
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  while (PyDict_Next(dict, &position, &key, &value) != 0) {
    if (!Member(key, value, depth)) return false;
  }
  return true;
}

bool JsonWriter::Member(PyObject* key, PyObject* value, int depth) {
  const Ref text = Py_TYPE(key) == &PyUnicode_Type ? Share(key) : Call(helpers_.plain_key, key);
  if (!text || !String(text.get())) return false;
  path_[depth] = text.get();
  out_.push_back(':');
  if (!Value(value, depth)) return false;
  out_.push_back(',');
  return true;
}

/// A dict keeps its order: before the marker are the given members that are still in their place.
bool JsonWriter::Spliced(PyObject* dict, int depth) {
  is_shallow_ = is_shallow_ && depth == 1;
  const auto add_hidden = [&](std::string_view members) {
    if (members.empty()) return;
    Append(members);
    out_.push_back(',');
  };
  Py_ssize_t position = 0;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  PyDict_Next(dict, &position, &key, &value);
  for (const PartialDict::Given& given : partial_->given()) {
    add_hidden(given.hidden_before);
    if (key != given.key) continue;
    if (!Member(key, value, depth)) return false;
    PyDict_Next(dict, &position, &key, &value);
  }
  add_hidden(partial_->hidden_at_end());
  return Members(dict, position, depth);
}

bool JsonWriter::Sequence(PyObject* sequence, int depth) {
  const bool is_list = Py_TYPE(sequence) == &PyList_Type;
  path_[depth] = Py_None;
  out_.push_back('[');
  for (Py_ssize_t i = 0; i < Py_SIZE(sequence); ++i) {
    if (!Value(is_list ? PyList_GetItem(sequence, i) : PyTuple_GetItem(sequence, i), depth))
      return false;
    out_.push_back(',');
  }
  Close(']');
  return true;
}

bool JsonWriter::Integer(PyObject* number) {
  int overflow = 0;
  const int64_t small = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow == 0) {
    const fmt::format_int digits(small);
    Append({digits.data(), digits.size()});
    return true;
  }
  const Ref digits(PyObject_Str(number));
  if (digits) Append(Utf8Of(digits.get()).value_or(""));
  return digits != nullptr;
}

bool JsonWriter::Real(PyObject* number) {
  if (const std::string_view literal = reader_.LiteralOf(number); !literal.empty()) {
    Append(literal);
    return true;
  }
  const double value = PyFloat_AsDouble(number);
  if (std::isinf(value)) return Refuse("the result holds an infinite number, which JSON cannot");
  std::array<char, 32> buffer{};
  const std::string_view text(buffer.data(), fmt::format_to(buffer.data(), "{}", value));
  // NaN is how pandas and NumPy say that a value is missing.
  Append(std::isnan(value) ? "null" : text);
  if (text.find_first_of(".ea") == std::string_view::npos) Append(".0");
  return true;
}

bool JsonWriter::String(PyObject* text) {
  out_.push_back('"');
  if (const std::optional<std::string_view> utf8 = Utf8Of(text)) {
    Escape(*utf8, /*has_surrogates=*/false);
  } else {
    PyErr_Clear();
    const Ref bytes(PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"));
    if (!bytes) return false;
    Escape(BytesOf(bytes.get()), /*has_surrogates=*/true);
  }
  out_.push_back('"');
  return true;
}

void JsonWriter::Escape(std::string_view text, bool has_surrogates) {
  constexpr std::string_view kNamed = "\"\\\b\f\n\r\t";
  while (!text.empty()) {
    const auto byte = [&](size_t at) -> unsigned { return static_cast<unsigned char>(text[at]); };
    size_t size = has_surrogates ? (NeedsEscape(text[0]) ? 0 : 1) : PlainPrefix(text);
    if (has_surrogates && byte(0) == 0xED && byte(1) >= 0xA0) {
      fmt::format_to(fmt::appender(out_), "\\u{:04x}",
                     0xD000 | ((byte(1) & 0x3F) << 6) | (byte(2) & 0x3F));
      size = 3;
    } else if (size > 0) {
      Append(text.substr(0, size));
    } else if (const size_t named = kNamed.find(text[size++]); named != std::string_view::npos) {
      out_.push_back('\\');
      out_.push_back("\"\\bfnrt"[named]);
    } else {
      fmt::format_to(fmt::appender(out_), "\\u{:04x}", byte(0));
    }
    text.remove_prefix(size);
  }
}

}  // namespace headrace::python
