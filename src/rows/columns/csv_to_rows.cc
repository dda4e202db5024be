#include <arrow/api.h>

#include "core/log.h"
#include "core/text.h"
#include "rows/columns/csv_column.h"
#include "rows/columns/to_rows.h"

namespace headrace {
namespace {

/// For each of a file's names, its place among `known` in any letter case, or -1.
std::vector<int> Match(const std::vector<std::string>& names,
                       const std::vector<std::string>& known) {
  std::vector<int> places(names.size(), -1);
  std::vector<bool> is_taken(known.size());
  for (const bool in_any_case : {false, true}) {
    std::map<std::string, int> free;
    for (int i = 0; i < std::ssize(known); ++i) {
      if (!is_taken[i]) free.emplace(in_any_case ? Lowercase(known[i]) : known[i], i);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      if (places[i] >= 0) continue;
      if (const auto found = free.extract(in_any_case ? Lowercase(names[i]) : names[i]))
        is_taken[places[i] = found.mapped()] = true;
    }
  }
  return places;
}

/// Splits the rows of one layout, and tells null cells from the others.
class CsvFile {
 public:
  CsvFile(std::shared_ptr<const std::string> text, CsvLayout layout)
      : text_(std::move(text)), layout_(std::move(layout)), splitter_(layout_) {}

  bool Has(const Records& records) const {
    return text_ == records.csv_layout || *text_ == *records.csv_layout;
  }
  const CsvLayout& layout() const { return layout_; }
  Status Split(std::string_view row) { return splitter_.Split(row); }

  /// `""` is empty text, unless its program quotes every cell and so has no other way to say null.
  bool IsNull(size_t index) const {
    const CsvCell& cell = splitter_.cells()[index];
    if (!cell.text.empty()) return cell.text == layout_.null_text;
    return !cell.quoted || std::ranges::all_of(splitter_.cells(), &CsvCell::quoted);
  }
  const CsvCell& cell(size_t index) const { return splitter_.cells()[index]; }
  std::string_view operator[](size_t index) const { return splitter_.cells()[index].text; }

 private:
  std::shared_ptr<const std::string> text_;
  CsvLayout layout_;
  CsvSplitter splitter_;
};

class CsvWorker : public StepWorker {
 public:
  Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) final {
    if (!file_ || !file_->Has(input)) {
      HR_ASSIGN(CsvLayout layout, CsvLayout::FromText(*input.csv_layout));
      if (layout.names.size() > kMaxColumns)
        return Failed("a CSV file is over the limit of 10,000 columns");
      file_.emplace(input.csv_layout, std::move(layout));
      HR_TRY(Bind(file_->layout()));
    }
    return Read(*file_, input.messages, output);
  }

 private:
  virtual Status Bind(const CsvLayout& layout) = 0;
  virtual Status Read(CsvFile& file, const Messages& rows, StepOutput& output) = 0;

  std::optional<CsvFile> file_;
};

class CsvLearner final : public CsvWorker {
 public:
  explicit CsvLearner(std::vector<CsvColumn>& columns) : columns_(columns) {}

 private:
  Status Bind(const CsvLayout& layout) override {
    std::vector<std::string> known;
    known.reserve(columns_.size());
    for (const CsvColumn& column : columns_) known.push_back(column.name);
    places_ = Match(layout.names, known);
    for (size_t i = 0; i < places_.size(); ++i) {
      if (places_[i] >= 0) continue;
      places_[i] = static_cast<int>(columns_.size());
      columns_.push_back({layout.names[i]});
    }
    return {};
  }

  Status Read(CsvFile& file, const Messages& rows, StepOutput& /*output*/) override {
    for (size_t row = 0; row < rows.size(); ++row) {
      if (!file.Split(rows[row]).ok()) continue;
      for (size_t i = 0; i < places_.size(); ++i) {
        if (file.IsNull(i)) continue;
        CsvColumn& column = columns_[places_[i]];
        std::optional<CsvColumn> before = column.published ? std::optional(column) : std::nullopt;
        column.Add(file[i], file.layout());
        if (before && !column.Type()) {
          before->was_shown = column.was_shown;
          before->is_shown = column.is_shown;
          column = *before;
        }
      }
    }
    return {};
  }

  std::vector<CsvColumn>& columns_;
  std::vector<int> places_;
};

class CsvBuilder final : public CsvWorker {
 public:
  CsvBuilder(const ToRowsStep& step, const std::vector<CsvColumn>& inferred,
             const arrow::FieldVector& fields)
      : inferred_(inferred),
        is_declared_(step.options().declared != nullptr),
        is_provisional_(step.mode() == Learner::Mode::kProvisional),
        root_(arrow::Field("", arrow::struct_(fields))) {}

 private:
  struct Target {
    Column* column;
    Spelling spelling;
  };

  Status Bind(const CsvLayout& layout) override {
    // Any later cell could answer the question.
    if (is_provisional_ && std::ranges::any_of(inferred_, [](const CsvColumn& column) {
          return !column.OpenQuestion().empty() || column.is_only_blank();
        }))
      return Drift();
    std::vector<std::string> known;
    for (const Column& column : root_.children()) known.push_back(column.name());
    const std::vector<int> places = Match(layout.names, known);
    targets_.clear();
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0 && is_provisional_) return Drift();
      if (places[i] < 0)
        return BadUsage("a CSV file has the column `{}`, which the schema does not",
                        layout.names[i])
            .Hint("the schema has {}", Join(known, ", "));
      Spelling spelling = Spelling::Of(layout);
      if (!is_declared_) spelling = inferred_[places[i]].SpellingGiven(spelling);
      targets_.push_back({&root_.children()[places[i]], spelling});
    }
    for (int i = 0; i < std::ssize(known); ++i) {
      if (root_.children()[i].is_required() && std::ranges::count(places, i) == 0)
        return BadUsage("a CSV file lacks the column `{}`, which is declared `not null`", known[i]);
    }
    return {};
  }

  Status Read(CsvFile& file, const Messages& rows, StepOutput& output) override {
    output.parents.reserve(rows.size());
    for (uint32_t row = 0; row < rows.size(); ++row) {
      Status added = file.Split(rows[row]);
      if (added.ok()) added = Append(file);
      if (added.ok()) [[likely]] {
        output.parents.push_back(row);
        continue;
      }
      if (added.error().kind == Error::Kind::kDrift) return added;
      root_.MoveTo(std::ssize(output.parents));
      output.failures.push_back({row, added.error()});
    }
    output.done = rows.size();
    output.records = ToRecords(FinishBatch(root_, root_.length(), schema_));
    return {};
  }

  Status Append(const CsvFile& file) {
    const int64_t row = root_.length();
    root_.AppendStruct();
    for (size_t i = 0; i < targets_.size(); ++i) {
      Column& column = *targets_[i].column;
      column.MoveTo(row);
      if (AppendPlain(file, i, column)) continue;
      const bool is_text = column.id() == arrow::Type::STRING;
      const std::string_view cell = is_text ? file[i] : Trim(file[i]);
      if (is_provisional_ && column.id() == arrow::Type::NA && !file.IsNull(i)) return Drift();
      if (file.IsNull(i) || (cell.empty() && !is_text)) {
        if (column.is_required()) return NullInRequired(column.name());
        continue;
      }
      if (is_text) {
        column.AppendBytes(cell);
      } else if (!AppendCell(cell, file.layout(), targets_[i].spelling, is_declared_, column)) {
        HR_TRY(AppendUnusual(cell, file.layout(), column));
      }
    }
    return {};
  }

  /// The cells that nearly all files are made of, with no call.
  static bool AppendPlain(const CsvFile& file, size_t index, Column& column) {
    const CsvCell& cell = file.cell(index);
    if (cell.text.empty() || cell.quoted || !file.layout().null_text.empty()) return false;
    if (column.id() == arrow::Type::INT64) return column.AppendFixed(ShortCount(cell.text));
    if (column.id() == arrow::Type::DATE32) return column.AppendFixed(IsoDate(cell.text));
    if (column.id() != arrow::Type::STRING) return false;
    column.AppendPadded(cell.text);
    return true;
  }

  Status AppendUnusual(std::string_view cell, const CsvLayout& layout, Column& column) {
    if (is_declared_ && (column.id() == arrow::Type::EXTENSION || !column.children().empty()))
      return AppendJsonText(cell, column);
    CsvColumn alone;
    alone.Add(cell, layout);
    if (is_provisional_) return Drift();
    // A cell that can be read in only one way needs no other evidence.
    if (alone.OpenQuestion().empty() &&
        AppendCell(cell, layout, alone.SpellingGiven(Spelling::Of(layout)), is_declared_, column))
      return {};
    Error error = Mismatch(column.name(), *column.type(), TypeName(*alone.Type()), cell);
    if (!alone.OpenQuestion().empty())
      error.hint = fmt::format("it can be read in two ways: set source.{}", alone.OpenQuestion());
    return error;
  }

  const std::vector<CsvColumn>& inferred_;
  bool is_declared_;
  bool is_provisional_;
  Column root_;
  SchemaPtr schema_;
  std::vector<Target> targets_;
};

class CsvToRowsStep final : public ToRowsStep {
 public:
  using ToRowsStep::ToRowsStep;

  void SetMode(Mode mode) override {
    ToRowsStep::SetMode(mode);
    for (const CsvColumn& column : columns_) {
      const std::string_view option = column.OpenQuestion();
      if (mode != Mode::kFinal || option.empty()) continue;
      Log("note: the column `{}` is ambiguous and stays text; --set source.{}={} settles it",
          column.name, option, option == "date_order" ? "dmy or mdy" : "',' or '.'");
    }
  }

  std::string Snapshot() const override { return Dump(columns_); }

  Status Restore(const std::string& snapshot, bool published) override {
    columns_.clear();
    // Earlier runs may have read JSON.
    if (!snapshot.starts_with('[')) return {};
    return Guarded("the stored schema is damaged", [&]() -> Status {
      columns_ = Json::parse(snapshot).get<std::vector<CsvColumn>>();
      for (CsvColumn& column : columns_) {
        if (published) column.Publish();
      }
      return {};
    });
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    if (mode() == Mode::kLearn) return std::make_unique<CsvLearner>(columns_);
    arrow::FieldVector fields;
    for (const CsvColumn& column : columns_) {
      const bool is_guess = mode() == Mode::kProvisional && column.readings[0].numbers.fits_double;
      fields.push_back(MarkedField(column.name, column.Type(), is_guess ? kFitsDoubleKey : ""));
    }
    return std::make_unique<CsvBuilder>(*this, columns_,
                                        options().declared ? options().declared->fields() : fields);
  }

 private:
  std::vector<CsvColumn> columns_;
};

}  // namespace

std::unique_ptr<Step> NewCsvToRowsStep(ToRowsOptions options) {
  return std::make_unique<CsvToRowsStep>(std::move(options));
}

}  // namespace headrace
