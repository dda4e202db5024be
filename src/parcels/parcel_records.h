#pragma once

// The engine's side of parcels: Records in and out. Only rows load their module.

#include <memory>
#include <optional>
#include <string>

#include "core/rows_module.h"
#include "parcels/parcel.h"

namespace headrace {

Status AddRecords(const Records& records, ParcelWriter& parcel);

/// A parcel that grows in a file.
class ParcelFile {
 public:
  explicit ParcelFile(File file) : file_(std::move(file)) {}

  Status Append(const Records& records);

  const File& file() const { return file_; }
  uint64_t size() const { return size_; }

 private:
  File file_;
  uint64_t size_ = 0;
};

/// Reads a parcel that may still be growing. A copy goes on from the same place by itself.
class ParcelReader {
 public:
  struct Item {
    Records records{};
    /// Instead of records.
    std::optional<std::string> cursor{};
    /// Whether any column is the `input`'s own, so that the rows are too.
    bool has_input_column = false;
  };

  /// `input` is what the code was given, for columns that it handed back untouched.
  explicit ParcelReader(const File& parcel, const Rows* input = nullptr)
      : parcel_(&parcel), input_(input) {}

  uint64_t offset() const { return offset_; }
  bool is_at(uint64_t end) const { return offset_ >= end && taken_ == in_hand_.records.size(); }
  /// Only if it is not at `end`.
  Result<Item> Next(uint64_t end, size_t max_records);

 private:
  Result<Item> ReadItem(uint64_t end);

  const File* parcel_;
  const Rows* input_;
  uint64_t offset_ = 0;
  Json schema_;
  std::shared_ptr<const std::string> types_;
  Item in_hand_;
  size_t taken_ = 0;
};

}  // namespace headrace
