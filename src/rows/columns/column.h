#pragma once

#include <cstring>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "rows/arrow_rows.h"
#include "rows/columns/times.h"

namespace headrace {

/// Bytes that become an Arrow buffer without a copy. Unlike a string, it appends inline.
class Bytes {
 public:
  size_t size() const { return size_; }
  std::string_view view() const { return {data_.get(), size_}; }
  template <typename T>
  T At(size_t index) const {
    T value;
    std::memcpy(&value, data_.get() + (index * sizeof value), sizeof value);
    return value;
  }

  char* Extend(size_t count) {
    if (size_ + count + kShortCopy > capacity_) [[unlikely]]
      Grow(size_ + count);
    return data_.get() + std::exchange(size_, size_ + count);
  }
  void Append(std::string_view bytes) { bytes.copy(Extend(bytes.size()), bytes.size()); }
  /// Most values are short, and a copy of fixed size needs no call and no branch on the length.
  void AppendPadded(std::string_view bytes) {
    char* out = Extend(bytes.size());
    std::memcpy(out, bytes.data(), kShortCopy);
    if (bytes.size() > kShortCopy) bytes.copy(out, bytes.size());
  }
  template <typename T>
  void AppendValue(const T& value) {
    std::memcpy(Extend(sizeof value), &value, sizeof value);
  }
  void Truncate(size_t size) { size_ = size; }

  /// Leaves it empty, and expecting about as much again.
  std::shared_ptr<arrow::Buffer> Take();
  /// The same, with a bit for each byte.
  std::shared_ptr<arrow::Buffer> TakeBits();

 private:
  static constexpr size_t kShortCopy = 32;

  void Grow(size_t needed);

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t expected_ = 0;
};

inline bool IsNumeric(arrow::Type::type id) {
  return (id >= arrow::Type::UINT8 && id <= arrow::Type::DOUBLE) || id == arrow::Type::DECIMAL128;
}

/// In the metadata of a guessed int64 field whose values a double has held so far. One that it
/// would not hold is refused, since that decides what the field may widen to in a later run.
inline constexpr std::string_view kFitsDoubleKey = "fits double";
/// In the metadata of an inferred field that takes other kinds of JSON value too: text takes
/// numbers and booleans, and a floating-point type takes the words for what is not finite.
inline constexpr std::string_view kMixedKey = "mixed";

/// A field with one of those keys, unless `key` is empty.
std::shared_ptr<arrow::Field> MarkedField(std::string name, TypePtr type, std::string_view key);

/// Builds an array of any type from text. Unlike Arrow's builders it can take rows back, and rows
/// that skip it cost nothing until the end.
class Column {
 public:
  /// A struct with no fields, which few formats can store, comes out as the JSON text `{}`.
  explicit Column(const arrow::Field& field);

  const std::string& name() const { return name_; }
  const TypePtr& type() const { return type_; }
  const TypePtr& finished_type() const { return finished_type_; }
  /// arrow::Type::EXTENSION is JSON text.
  arrow::Type::type id() const { return id_; }
  bool is_required() const { return is_required_; }
  /// See kMixedKey.
  bool is_mixed() const { return is_mixed_; }
  int64_t length() const { return length_; }
  bool HasValueAt(int64_t row) const { return row < length_ && validity_.At<bool>(row); }

  /// A struct's fields, a list's items, or a map's keys and values.
  std::vector<Column>& children() { return children_; }
  /// The index of a struct's field, or -1.
  int Find(std::string_view name, bool in_any_case) const;

  /// Adds nulls, or takes rows back, so that the next value goes in this row.
  void MoveTo(int64_t row) {
    if (row != length_) Resize(row);
  }

  /// For text, JSON text and binary.
  void AppendBytes(std::string_view bytes) {
    values_.Append(bytes);
    EndRow(values_.size());
  }
  /// The same, and faster, if 32 bytes can be read from their start.
  void AppendPadded(std::string_view bytes) {
    values_.AppendPadded(bytes);
    EndRow(values_.size());
  }
  template <typename T>
  bool AppendFixed(const std::optional<T>& value) {
    if (!value) return false;
    values_.AppendValue(*value);
    AppendStruct();
    return true;
  }
  /// Reads `text` as the column's scalar type. False if that cannot hold it exactly, though with
  /// `may_round` a floating-point type takes the nearest to a fraction.
  bool AppendParsed(std::string_view text, bool may_round, DateOrder order = DateOrder::kUnknown);
  /// Begins a struct, whose fields may then have values in the same row.
  void AppendStruct() {
    validity_.AppendValue(true);
    ++length_;
  }
  /// Ends a list or a map, whose children now have this many rows in all.
  void EndRow(size_t items) {
    offsets_.AppendValue(static_cast<int32_t>(items));
    AppendStruct();
  }
  /// The children's rows that belong to whole lists or maps.
  int64_t items() const { return offsets_.At<int32_t>(length_); }

  /// Leaves the column empty.
  std::shared_ptr<arrow::ArrayData> Finish(int64_t rows);

  /// For a struct's reader: the field that came first in the last object, and after each field.
  std::vector<int>& successors() { return successors_; }

 private:
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void Resize(int64_t rows);
  template <typename Integer>
  bool AppendInteger(std::string_view text);

  std::string name_;
  TypePtr type_;
  TypePtr finished_type_;
  arrow::Type::type id_;
  bool is_required_;
  bool is_mixed_;
  bool must_fit_double_;
  bool has_offsets_;
  size_t width_ = 0;
  int64_t length_ = 0;
  Bytes validity_;
  Bytes offsets_;
  Bytes values_;
  std::vector<Column> children_;
  std::vector<int> successors_;
  std::unordered_map<std::string, int, NameHash, std::equal_to<>> indices_;
};

/// The rows of a struct column that has no nulls.
BatchPtr FinishBatch(Column& root, int64_t rows, SchemaPtr& schema);

}  // namespace headrace
