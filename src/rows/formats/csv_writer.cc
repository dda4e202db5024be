#include <arrow/api.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/limits.h"
#include "core/text.h"
#include "formats/codecs.h"
#include "formats/csv_sniffer.h"
#include "formats/input_stream.h"
#include "rows/columns/columns.h"
#include "rows/formats/row_writer.h"

namespace headrace {
namespace {

bool IsPlainNumber(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  if (text.empty() || (!IsDigit(text.front()) && text.front() != '.')) return false;
  double number = 0;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end();
}

/// Whether a spreadsheet would run it.
bool IsFormula(std::string_view text) {
  const char c = text.front();
  return c == '=' || c == '@' || c == '\t' || c == '\r' ||
         ((c == '+' || c == '-') && !IsPlainNumber(text));
}

class CsvEncoder {
 public:
  CsvEncoder(const FileLayout& layout, size_t columns) : layout_(layout) {
    for (const char c : {layout.separator, '"', '\n', '\r'})
      needs_quotes_[static_cast<uint8_t>(c)] = true;
    // With no separator in the header to go by, a reader could take any for it.
    for (const char c : columns == 1 ? kCsvSeparators : "")
      needs_quotes_[static_cast<uint8_t>(c)] = true;
  }

  std::string Header(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      AppendText(name);
      out_ += layout_.separator;
    }
    out_.back() = '\n';
    return std::exchange(out_, {});
  }

  /// A column that is a null pointer is left empty.
  std::string Rows(const std::vector<std::string>& names, const arrow::ArrayVector& columns,
                   int64_t count) {
    const std::string header = Header(names);
    out_.reserve(kBatchBytes);
    for (int64_t row = 0; row < count; ++row) {
      const size_t start = out_.size();
      const auto has_value = [&](const ArrayPtr& column) { return column && column->IsValid(row); };
      // Readers skip a row that has nothing but separators.
      const bool is_all_null = std::ranges::none_of(columns, has_value);
      for (const ArrayPtr& column : columns) {
        if (has_value(column)) AppendValue(*column, row);
        if (is_all_null) out_ += "\"\"";
        out_ += layout_.separator;
      }
      out_.back() = '\n';
      // Our reader would take it for a repeat of the header.
      if (std::string_view(out_).substr(start) == header && header.front() != '"') {
        out_.insert(start + names.front().size(), 1, '"').insert(start, 1, '"');
      }
    }
    return std::exchange(out_, {});
  }

 private:
  void AppendValue(const arrow::Array& column, int64_t row) {
    const arrow::Type::type type = column.type_id();
    if (type == arrow::Type::STRING) {
      AppendText(static_cast<const arrow::StringArray&>(column).GetView(row));
      return;
    }
    json_.clear();
    AppendJson(column, row, json_);
    std::string_view text = json_;
    // Dates and the like are strings in JSON, with nothing escaped.
    if (type != arrow::Type::EXTENSION && text.starts_with('"'))
      text = text.substr(1, text.size() - 2);
    if (type == arrow::Type::BINARY) {
      AppendText(text);
    } else {
      AppendCell(text, "");
    }
  }

  void AppendText(std::string_view text) {
    AppendCell(text, layout_.escapes_formulas && !text.empty() && IsFormula(text) ? "'" : "");
  }

  void AppendCell(std::string_view text, std::string_view prefix) {
    bool is_quoted = text.empty() || IsSpace(text.front());
    for (const char c : text) is_quoted |= needs_quotes_[static_cast<uint8_t>(c)];
    if (is_quoted) out_ += '"';
    if (!prefix.empty()) out_ += prefix;
    for (size_t quote = 0; is_quoted && (quote = text.find('"')) != std::string_view::npos;) {
      out_.append(text.substr(0, quote + 1)) += '"';
      text.remove_prefix(quote + 1);
    }
    out_ += text;
    if (is_quoted) out_ += '"';
  }

  const FileLayout& layout_;
  std::array<bool, 256> needs_quotes_{};
  std::string json_;
  std::string out_;
};

class CsvWriter final : public FileWriter {
 public:
  CsvWriter(File file, const FileLayout& layout)
      : FileWriter(std::move(file), layout.compression), layout_(layout) {}

  Status StartWith(File earlier) override {
    earlier_.emplace(std::move(earlier), "");
    return {};
  }

  bool Suits(const Chunk& chunk) const override {
    return chunk.rows->batch()->schema()->field_names() == names_;
  }

  Status Write(const Chunk& chunk) override {
    if (!chunk.rows) return {};
    const arrow::RecordBatch& batch = *chunk.rows->batch();
    if (!has_header_) names_ = batch.schema()->field_names();
    if (chunk.records == 0) return {};
    if (!has_header_) HR_TRY(WriteHeader());
    if (Suits(chunk)) return WritePieces(chunk.pieces);

    arrow::ArrayVector columns(names_.size());
    for (int i = 0; i < batch.num_columns(); ++i) {
      const size_t index = IndexOf(batch.column_name(i));
      if (index == names_.size()) {
        return Failed("cannot write {}: later rows have the column `{}`, which the first do not",
                      file().name(), batch.column_name(i))
            .Hint("write to a folder, where such rows start another file");
      }
      columns[index] = batch.column(i);
    }
    return WriteText(CsvEncoder(layout_, names_.size()).Rows(names_, columns, batch.num_rows()));
  }

  Status Finish() override { return has_header_ ? Status() : WriteHeader(); }

 private:
  /// A name read back from the header has been escaped like any other cell.
  size_t IndexOf(const std::string& name) const {
    const auto found = std::ranges::find(names_, name);
    return (found != names_.end() ? found : std::ranges::find(names_, "'" + name)) - names_.begin();
  }

  Status WriteHeader() {
    has_header_ = true;
    std::string text;
    size_t added = 0;
    if (earlier_) {
      HR_ASSIGN(std::vector<std::string> earlier_names, ReadEarlierHeader(text));
      const size_t known = earlier_names.size();
      for (const std::string& name : std::exchange(names_, std::move(earlier_names))) {
        if (IndexOf(name) == names_.size()) names_.push_back(name);
      }
      added = names_.size() - known;
    }
    // Even a compressed file with no columns needs the header of its compression.
    HR_TRY(WriteText(names_.empty() ? "" : CsvEncoder(layout_, names_.size()).Header(names_)));
    return earlier_ ? CopyEarlierRows(std::move(text), added) : Status();
  }

  /// Leaves in `text` what was read beyond the header.
  Result<std::vector<std::string>> ReadEarlierHeader(std::string& text) {
    CsvRowEnd end;
    while (
        (end = FindCsvRowEnd(text, {.separator = layout_.separator}, earlier_->at_end())).offset ==
        std::string::npos) {
      HR_TRY(earlier_->ReadOnto(text, kBatchBytes));
    }
    std::string_view header = std::string_view(text).substr(0, end.offset);
    if (header.ends_with('\r')) header.remove_suffix(1);
    std::vector<CsvCell> cells;
    std::string unescaped;
    if (!header.empty()) SplitCsvRow(header, layout_.separator, '"', cells, unescaped);
    std::vector<std::string> names;
    names.reserve(cells.size());
    for (const CsvCell& cell : cells) names.emplace_back(cell.text);
    text.erase(0, end.offset + 1);
    return names;
  }

  /// Gives each row `added` more cells, which are empty.
  Status CopyEarlierRows(std::string text, size_t added) {
    while (!text.empty() || !earlier_->at_end()) {
      HR_TRY(earlier_->ReadOnto(text, kBatchBytes));
      std::string rows;
      std::string_view rest = text;
      while (!rest.empty()) {
        const CsvRowEnd end =
            FindCsvRowEnd(rest, {.separator = layout_.separator}, earlier_->at_end());
        if (end.offset == std::string::npos) break;
        std::string_view row = rest.substr(0, end.offset);
        if (row.ends_with('\r')) row.remove_suffix(1);
        rows.append(row).append(added, layout_.separator) += '\n';
        rest.remove_prefix(std::min(end.offset + 1, rest.size()));
      }
      text.erase(0, text.size() - rest.size());
      HR_TRY(WriteText(rows));
    }
    return {};
  }

  FileLayout layout_;
  std::optional<InputStream> earlier_;
  std::vector<std::string> names_;
  bool has_header_ = false;
};

}  // namespace

Result<std::string> EncodeCsvRows(const BatchPtr& batch, const FileLayout& layout) {
  std::string text = CsvEncoder(layout, batch->num_columns())
                         .Rows(batch->schema()->field_names(), batch->columns(), batch->num_rows());
  if (layout.compression == Compression::kNone) return text;
  return Compress(layout.compression, text);
}

std::unique_ptr<FileWriter> NewCsvWriter(File file, const FileLayout& layout) {
  return std::make_unique<CsvWriter>(std::move(file), layout);
}

}  // namespace headrace
