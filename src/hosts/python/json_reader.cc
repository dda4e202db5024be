#include "hosts/python/json_reader.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "core/text.h"

namespace headrace::python {
namespace {

/// The text is padded, so reading past its end is safe.
const char* FindQuoteOrBackslash(const char* p) {
  for (;; p += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(p));
    const unsigned found = _mm_movemask_epi8(_mm_or_si128(
        _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
    if (found != 0) return p + std::countr_zero(found);
  }
}

uint64_t QuickHash(std::string_view key) {
  uint64_t first = 0;
  uint64_t last = 0;
  std::memcpy(&first, key.data(), sizeof first);
  if (key.size() < sizeof first) {
    first &= (uint64_t{1} << (8 * key.size())) - 1;
  } else {
    std::memcpy(&last, key.end() - sizeof last, sizeof last);
  }
  return ((first ^ std::rotl(last, 29)) + key.size()) * 0x9E3779B97F4A7C15ULL >> 40;
}

Ref Word(const char*& p, size_t size, PyObject* value) {
  p += size;
  return Share(value);
}

}  // namespace

Ref JsonReader::Value(const char*& p) {
  switch (*p) {
    case '"':
      return String(p);
    case '{':
      return Object(p);
    case '[':
      return Array(p);
    case 't':
      return Word(p, 4, Py_True);
    case 'f':
      return Word(p, 5, Py_False);
    case 'n':
      return Word(p, 4, Py_None);
    default:
      return Number(p);
  }
}

Ref JsonReader::Object(const char*& p) {
  Ref dict(PyDict_New());
  if (!dict) return nullptr;
  if (p[1] == '}') ++p;
  while (*p++ != '}') {
    const Ref key = KeyString(p);
    const Ref value = key ? Value(++p) : nullptr;
    if (!value || PyDict_SetItem(dict.get(), key.get(), value.get()) != 0) return nullptr;
  }
  return dict;
}

Ref JsonReader::Array(const char*& p) {
  Ref list(PyList_New(0));
  if (!list) return nullptr;
  if (p[1] == ']') ++p;
  while (*p++ != ']') {
    const Ref item = Value(p);
    if (!item || PyList_Append(list.get(), item.get()) != 0) return nullptr;
  }
  return list;
}

Ref JsonReader::Number(const char*& p) {
  const char* begin = p++;
  while (IsDigit(*p)) ++p;
  const char* digits_end = p;
  while (IsDigit(*p) || *p == '.' || *p == 'e' || *p == 'E' || *p == '+' || *p == '-') ++p;
  const std::string_view literal(begin, p);
  // An int has no negative zero.
  if (p == digits_end && literal != "-0") {
    int64_t whole = 0;
    return Ref(std::from_chars(begin, p, whole).ec == std::errc()
                   ? PyLong_FromLongLong(whole)
                   : PyLong_FromString(std::string(literal).c_str(), nullptr, 10));
  }
  double real = 0;
  if (std::from_chars(begin, p, real).ec != std::errc())
    real = PyOS_string_to_double(std::string(literal).c_str(), nullptr, nullptr);
  Ref number(PyFloat_FromDouble(real));
  if (number) floats_.push_back({Share(number.get()), literal});
  are_floats_sorted_ = false;
  return number;
}

Ref JsonReader::String(const char*& p) {
  const char* end = FindQuoteOrBackslash(p + 1);
  if (*end != '"') return EscapedString(p);
  return NewText({std::exchange(p, end + 1) + 1, end});
}

Ref JsonReader::KeyString(const char*& p) {
  constexpr size_t kLongestKept = 64;
  const char* end = FindQuoteOrBackslash(p + 1);
  const std::string_view text(p + 1, end);
  if (*end != '"' || text.size() > kLongestKept) return String(p);
  Key& key = keys_[QuickHash(text) % keys_.size()];
  if (!key.object || key.text != text) key = {std::string(text), NewText(text)};
  p = end + 1;
  return key.object ? Share(key.object.get()) : nullptr;
}

/// The scanner has left `\u` only on control characters and on halves of surrogate pairs.
Ref JsonReader::EscapedString(const char*& p) {
  unescaped_.clear();
  for (++p;;) {
    const char* special = FindQuoteOrBackslash(p);
    unescaped_.append(p, special);
    p = special + 1;
    if (*special == '"') return NewText(unescaped_, "surrogatepass");
    const char letter = *p++;
    if (letter != 'u') {
      unescaped_ += "\"\\\b\f\n\r\t"[std::string_view("\"\\bfnrt").find(letter)];
      continue;
    }
    unsigned code = 0;
    p = std::from_chars(p, p + 4, code, 16).ptr;
    if (code >= 0x80) {
      unescaped_ +=
          {static_cast<char>(0xE0 | (code >> 12)), static_cast<char>(0x80 | ((code >> 6) & 0x3F))};
      code = 0x80 | (code & 0x3F);
    }
    unescaped_ += static_cast<char>(code);
  }
}

std::string_view JsonReader::LiteralOf(PyObject* number) {
  const auto address = [](const Float& known) { return known.object.get(); };
  if (!std::exchange(are_floats_sorted_, true)) std::ranges::sort(floats_, {}, address);
  const auto found = std::ranges::lower_bound(floats_, number, {}, address);
  return found != floats_.end() && address(*found) == number ? found->literal : "";
}

void JsonReader::ForgetFloats() { floats_.clear(); }

}  // namespace headrace::python
