#pragma once

// Keys and ordering values as bytes that compare as the values do.

#include <arrow/array/array_binary.h>

#include <string_view>
#include <vector>

#include "rows/arrow_rows.h"

namespace headrace::tables {

/// Of an integer, date or timestamp array.
int64_t WholeNumberAt(const arrow::ArrayData& data, int64_t index);

class EncodedValues {
 public:
  EncodedValues() = default;
  explicit EncodedValues(const ArrayPtr& binary)
      : array_(std::static_pointer_cast<arrow::BinaryArray>(binary)) {}

  std::string_view operator[](int64_t row) const { return array_->GetView(row); }
  int64_t size() const { return array_->length(); }
  ArrayPtr array() const { return array_; }

 private:
  std::shared_ptr<arrow::BinaryArray> array_;
};

/// The columns are scalar. A key begins with the encoding of its first column alone.
/// Part of the stored format of tombstones.
EncodedValues EncodeKeys(const arrow::ArrayVector& columns, int64_t rows);

/// Empty for null or blank, or if there is no column. Text that spells a time or a number is
/// ordered as one, since `10:00:00Z` would otherwise follow `10:00:00.5Z`, and `9` follow `10`.
EncodedValues EncodeOrders(const ArrayPtr& column, int64_t rows);

/// Finds one of the rows of `keys` by its key.
class KeyIndex {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  KeyIndex(EncodedValues keys, size_t rows);

  /// Where the row of this key is kept, which is kAbsent until it is set.
  uint32_t& Slot(std::string_view key);
  uint32_t Find(std::string_view key) const;
  /// For a loop over `keys` that is at `row`: has a later key's entry fetched from memory
  /// meanwhile.
  void Prefetch(const EncodedValues& keys, int64_t row) const;

 private:
  /// A short key itself, as most are, and otherwise its hash.
  struct Tag {
    uint64_t head = 0;
    uint32_t tail = 0;
  };
  struct Entry {
    uint64_t head = 0;
    uint32_t tail = 0;
    uint32_t row = kAbsent;
  };

  static Tag TagOf(std::string_view key);
  size_t Home(Tag tag) const;
  size_t Probe(std::string_view key, Tag tag) const;

  EncodedValues keys_;
  std::vector<Entry> entries_;
};

}  // namespace headrace::tables
