#pragma once

// The values of one Parquet column chunk: plain or through a dictionary, with their bounds.

#include <memory>
#include <span>

#include "rows/columns/column.h"
#include "rows/formats/parquet_levels.h"

namespace parquet {
class ColumnDescriptor;
}

namespace headrace {

/// Parquet's mixture of runs and packed bits.
template <typename Number>
void AppendRuns(std::span<const Number> numbers, int bits, Bytes& out);

class ValueEncoder {
 public:
  enum class Encoding : uint8_t { kPlain, kDictionary, kDelta };

  /// What a chunk leaves besides its pages.
  struct Summary {
    std::shared_ptr<arrow::Buffer> dictionary{};
    int32_t dictionary_size = 0;
    /// As Parquet's statistics spell them.
    std::optional<std::pair<std::string, std::string>> bounds{};
  };

  static std::unique_ptr<ValueEncoder> Make(const parquet::ColumnDescriptor& column,
                                            bool is_for_table);
  virtual ~ValueEncoder() = default;

  /// As a LeafVisitor's arguments.
  virtual void Add(const arrow::ArrayData& data, int64_t offset, const LevelSlots& slots) = 0;
  virtual bool is_page_full() const = 0;
  /// Appends the values since the last page to `page`.
  virtual Encoding TakePage(Bytes& page) = 0;
  /// After the chunk's last page.
  virtual Summary TakeSummary() = 0;
};

}  // namespace headrace
