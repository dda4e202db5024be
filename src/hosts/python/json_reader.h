#pragma once

#include <array>
#include <string>
#include <vector>

#include "hosts/python/objects.h"

namespace headrace::python {

/// Makes Python values of text that JsonScanner has passed, and so checks nothing.
class JsonReader {
 public:
  /// Reads the value at `p`, and moves past it.
  Ref Value(const char*& p);

  /// How a float that was read since ForgetFloats was written, or nothing. Writing that again is
  /// what keeps every digit of a number that the code has not changed.
  std::string_view LiteralOf(PyObject* number);
  void ForgetFloats();

 private:
  struct Float {
    Ref object;
    std::string_view literal;
  };
  struct Key {
    std::string text;
    Ref object;
  };

  Ref Object(const char*& p);
  Ref Array(const char*& p);
  Ref Number(const char*& p);
  Ref String(const char*& p);
  Ref KeyString(const char*& p);
  Ref EscapedString(const char*& p);

  std::vector<Float> floats_;
  bool are_floats_sorted_ = false;
  /// Most keys have been seen before, and then need no new string and no new hash.
  std::array<Key, 2048> keys_;
  std::string unescaped_;
};

}  // namespace headrace::python
