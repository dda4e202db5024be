#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace headrace {

/// Validates JSON in one pass, brings it to the form in which JSON.stringify would write it, and
/// finds the members that were asked for. It builds no values, and copies nothing when the text
/// is in that form already. Numbers that a double would change keep their digits.
class JsonScanner {
 public:
  /// Bytes that must be readable after the text. The first of them must be a newline.
  static constexpr size_t kPadding = 64;
  static constexpr uint32_t kRoot = 0;

  enum class Outcome : uint8_t { kValid, kInvalid, kTooDeep };

  /// Where a wanted member lies in text().
  struct Member {
    uint32_t key = 0;    ///< Its key's opening quote.
    uint32_t value = 0;  ///< Its value's first byte.
    uint32_t end = 0;    ///< Just past its value; 0 if the record does not have it.
    /// It holds a long number, or a negative zero that text() spells without its sign.
    bool has_unusual_number = false;

    bool found() const { return end != 0; }
  };

  enum class Numbers : uint8_t { kAsJavaScript, kAsWritten };

  explicit JsonScanner(Numbers numbers = Numbers::kAsJavaScript)
      : numbers_(numbers), wanted_(1), members_(1) {}

  /// Asks for the member of `parent` with this key, which is spelt as JSON.stringify would but
  /// without quotes. Returns its index in members().
  uint32_t Want(uint32_t parent, std::string_view key);

  /// The text must be UTF-8, and is followed by kPadding. The getters below describe the last scan.
  Outcome Scan(std::string_view json);
  /// The same for text that has no padding.
  Outcome ScanCopy(std::string_view json);

  /// Padded like the input, and valid while that is.
  std::string_view text() const { return text_; }
  std::span<const Member> members() const { return members_; }
  /// Whether the input was valid and needed no change, and so has no line break.
  bool was_canonical() const {
    return outcome_ == Outcome::kValid && rewritten_size_ == 0 && !was_rescanned_;
  }
  /// Whether any number keeps digits that a double would not.
  bool has_long_number() const { return has_long_number_; }
  /// Whether text() can still differ from JavaScript's: keys repeat, integer keys are out of
  /// JavaScript's order, or a string has half a surrogate pair. members() is then not reliable.
  bool is_irregular() const { return irregular_; }
  /// Why the outcome was not kValid.
  Error Explain() const;

 private:
  struct Wanted {
    struct Child {
      uint64_t hash;
      uint32_t index;
    };
    std::string key;
    std::vector<Child> children;
  };

  struct IndexKeys {
    size_t count = 0;
    int64_t last = -1;
  };

  // Each takes the start of what it is named for and returns its end, or null on a fault.
  const char* Value(const char* p, int depth, uint32_t wanted);
  const char* OtherValue(const char* p, int depth, uint32_t wanted);
  template <bool kSelecting>
  const char* Object(const char* p, int depth, uint32_t wanted);
  const char* Array(const char* p, int depth);
  const char* String(const char* p);
  const char* StringRest(const char* p);
  const char* UnicodeEscape(const char* p);
  const char* Number(const char* p);
  const char* Space(const char* p);
  const char* DropSpace(const char* p);
  const char* Fault(const char* p, Outcome outcome = Outcome::kInvalid);

  uint64_t SpecialsFrom(const char* p) const;
  const char* FindSpecial(const char* p) const;
  void ScanOnce(std::string_view json);
  void CheckIndexKey(std::string_view key, size_t position, IndexKeys& indices);
  /// Takes the last `count` of later_keys_.
  void CheckManyKeys(size_t count);
  uint32_t FindWanted(uint32_t parent, uint64_t hash, std::string_view key) const;
  /// Puts `replacement` in place of the input from `begin` to `end`.
  void Rewrite(const char* begin, const char* end, std::string_view replacement);
  uint32_t Offset(const char* p) const {
    return static_cast<uint32_t>(rewritten_size_ + (p - uncopied_));
  }

  Numbers numbers_;
  std::vector<Wanted> wanted_;
  std::vector<Member> members_;

  std::string_view input_;
  std::string_view text_;
  Outcome outcome_ = Outcome::kValid;
  size_t fault_offset_ = 0;
  bool has_long_number_ = false;
  uint32_t unusual_numbers_ = 0;
  bool irregular_ = false;

  /// The input up to `uncopied_`, with its changes.
  std::string rewritten_;
  size_t rewritten_size_ = 0;
  const char* uncopied_ = nullptr;
  const char* last_respelt_ = nullptr;
  bool keys_respelt_ = false;
  bool was_rescanned_ = false;
  std::string first_pass_;
  std::string padded_copy_;

  /// A bit for each byte of the input that can end or interrupt a string.
  std::vector<uint32_t> specials_;
  /// Hashes of the keys of open objects, past the first few of each.
  std::vector<uint64_t> later_keys_;
  std::vector<uint64_t> key_table_;
};

}  // namespace headrace
