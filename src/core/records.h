#pragma once

#include <memory>
#include <string>

#include "core/messages.h"

namespace arrow {
class RecordBatch;
}

namespace headrace {

/// The forms that records take between stages.
enum class Shape : uint8_t {
  kMessages,  ///< Text, usually JSON.
  kCsv,       ///< Messages that are CSV rows, to be read by their layout.
  kRows,      ///< Typed columns.
  kMixed,     ///< Messages or rows, as the user's code chooses for each batch.
};

/// Records as typed columns. The engine holds them through this, and so needs nothing of Arrow.
class Rows {
 public:
  virtual ~Rows() = default;

  virtual const std::shared_ptr<arrow::RecordBatch>& batch() const = 0;
  virtual size_t size() const = 0;
  virtual size_t bytes() const = 0;
  /// One row as a JSON object.
  virtual std::string Text(size_t row) const = 0;
  /// The schema, as text from which Text's output can be made into the same row again.
  virtual const std::string& layout() const = 0;
};

/// How a CSV layout begins, and no schema does.
inline constexpr std::string_view kCsvLayoutPrefix = "csv:";

// The layouts of messages that come straight from a file.
inline constexpr std::string_view kJsonLayout = "json";
inline constexpr std::string_view kLinesLayout = "lines";
/// A whole file that a Parser refused.
inline constexpr std::string_view kFileLayout = "file";

/// A record as it is stored, in a dead letter or as a sample.
struct StoredRecord {
  std::string text{};
  /// What it takes to read `text`: nothing, one of the layouts above, a CSV layout or a schema.
  std::string layout{};

  bool operator==(const StoredRecord&) const = default;
};

/// Records in one of the Shapes. With neither rows nor messages there are none, and no schema;
/// zero rows, or no messages and a layout, still tell later stages the columns.
struct Records {
  Messages messages{};
  /// For kCsv: a serialised CsvLayout. The same pointer means the same layout.
  std::shared_ptr<const std::string> csv_layout{};
  std::shared_ptr<const Rows> rows{};

  size_t size() const { return rows ? rows->size() : messages.size(); }
  size_t bytes() const { return rows ? rows->bytes() : messages.bytes(); }

  StoredRecord Store(size_t row) const {
    if (rows) return {rows->Text(row), rows->layout()};
    if (csv_layout) return {std::string(messages[row]), *csv_layout};
    const std::string_view layout = messages.should_be_json ? kJsonLayout
                                    : messages.are_lines    ? kLinesLayout
                                                            : "";
    return {std::string(messages[row]), std::string(layout)};
  }
};

}  // namespace headrace
