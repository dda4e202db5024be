#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/json.h"
#include "formats/json_scanner.h"

namespace headrace::javascript {

/// The C++ half of the fast path: it finds the fields that a function can touch, and applies the
/// function's edits to the record's own bytes. runtime/partial-record.ts is the other half.
class PartialRecord {
 public:
  /// How a field reaches JavaScript.
  enum Kind : uint8_t {
    kAbsent,
    kValue,    ///< A primitive.
    kPartial,  ///< An object of just its wanted fields. It also stands for a value nobody reads.
    kJson,     ///< Text to parse.
  };

  /// Takes the plan's root Field, and gives each Field a `slot`.
  explicit PartialRecord(Json& root);

  /// False if this record needs plain V8. `record` is padded as JsonScanner requires.
  bool Scan(std::string_view record);

  /// By slot. Stays at one address.
  std::span<uint8_t> kinds() { return kinds_; }
  /// The JSON text of a field that is present.
  std::string_view ValueOf(size_t slot) const;

  bool was_canonical() const { return scanner_.was_canonical(); }

  /// Takes the edits that the runtime has listed, and returns the most bytes that Write can need.
  size_t Plan(std::string_view edits);
  /// Writes the edited record, and returns its size.
  size_t Write(char* out) const;

 private:
  struct Slot {
    uint32_t parent;
    std::string label;  ///< `"key":`
    bool whole;
    bool has_children;
    bool is_read;
  };

  /// Replaces the text from `begin` to `end`.
  struct Edit {
    char operation;
    uint32_t slot;
    uint32_t begin;
    uint32_t end;
    std::string_view json;
  };

  void AddSlots(Json& field, uint32_t slot);

  JsonScanner scanner_;
  std::vector<Slot> slots_;
  std::vector<uint8_t> kinds_;
  std::vector<Edit> edits_;
};

}  // namespace headrace::javascript
