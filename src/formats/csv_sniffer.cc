#include "formats/csv_sniffer.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/text.h"
#include "formats/csv_table.h"
#include "formats/utf8.h"

namespace headrace {
namespace {

constexpr size_t kSampleBytes = size_t{64} << 10;
constexpr size_t kMaxSampleBytes = size_t{4} << 20;
constexpr ptrdiff_t kSampleLines = 32;

std::string Spell(char separator) {
  return separator == '\t' ? "tab" : fmt::format("'{}'", separator);
}

/// A carriage return only if the first line that ends outside quotes has no line feed after it.
char FindNewline(std::string_view text) {
  const size_t end = std::min(FindCsvRowEnd(text, {.newline = '\r'}, true).offset,
                              FindCsvRowEnd(text, {.newline = '\n'}, true).offset);
  const size_t next = text.find_first_not_of('\r', end);
  if (end == text.size() || (next != std::string_view::npos && text[next] == '\n')) return '\n';
  return std::ranges::count(text, '\r') > std::ranges::count(text, '\n') ? '\r' : '\n';
}

std::string_view TakeLine(std::string_view& text, char newline) {
  const std::string_view line = text.substr(0, text.find(newline));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

/// The separator that a first line such as Excel's `sep=;` names.
std::optional<char> DeclaredSeparator(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || Lowercase(line.substr(0, 4)) != "sep=") return std::nullopt;
  const char separator = line[4];
  const bool has_more =
      line.find_first_not_of(std::string("\"\r") + separator, 5) != std::string_view::npos;
  return has_more || separator == '\r' ? std::nullopt : std::optional(separator);
}

char GuessQuote(std::string_view text, char newline) {
  const std::string_view line = Trim(TakeLine(text, newline));
  return line.size() > 2 && line.starts_with('\'') && line.ends_with('\'') ? '\'' : '"';
}

/// Greater for the more likely reading. Commas and semicolons with spaces after them may be prose,
/// and tabs never are.
auto Likelihood(const CsvTable& table) {
  const SampleRow& first = table.rows().front();
  return std::tuple(table.CountEvenRows(), !table.is_doubtful(), table.syntax().separator == '\t',
                    !first.is_spaced, first.filled);
}

class Sniffer {
 public:
  Sniffer(CsvSample sample, Format format, const CsvOptions& options, std::string_view name)
      : sample_(sample), format_(format), options_(options), name_(name) {}

  Result<CsvStart> Sniff() {
    // As in UTF-16 with no byte-order mark.
    if (std::ranges::count(sample_.text.substr(0, 16), '\0') > 1) return NotText();
    newline_ = FindNewline(sample_.text);
    std::optional<char> separator = options_.separator;
    std::string_view rest = sample_.text;
    if (const std::optional<char> declared = DeclaredSeparator(TakeLine(rest, newline_))) {
      separator = separator.value_or(*declared);
      sample_.text = rest;
      ++line_;
    }
    for (; line_ < options_.header_line.value_or(0) && !sample_.text.empty(); ++line_) {
      TakeLine(sample_.text, newline_);
    }
    quote_ = options_.quote.value_or(GuessQuote(sample_.text, newline_));
    if (!separator && format_ == Format::kTsv && Contains('\t')) separator = '\t';
    HR_ASSIGN(const CsvTable table, separator ? Result<CsvTable>(Table(*separator)) : BestTable());

    CsvStart start{.syntax = table.syntax()};
    if (table.rows().empty()) {
      if (!sample_.is_whole_file || options_.header_line > 1) {
        return Failed("{} has no header{}", name_,
                      options_.header_line > 1 ? " on that line" : " near its start")
            .Hint("source.header gives the header's line, which must be near the start");
      }
      start.first_line = UINT64_MAX;
      return start;
    }
    HR_TRY(CheckHeader(table));
    Describe(table, start);
    if (table.titles() > 0) {
      start.note = fmt::format(
          "the header of {} is taken to be line {}, and what is above it is left out; "
          "source.header can name another line",
          name_, table.rows().front().line);
    } else if (!separator && start.layout.names.size() == 1 &&
               start.layout.names.front().find_first_of(" :^~") != std::string::npos) {
      start.note =
          fmt::format("{} is read as one column; if it has more, set source.separator", name_);
    } else if (const SampleRow& header = table.rows().front();
               !options_.header_line && header.used < start.layout.names.size()) {
      start.note = fmt::format(
          "line {} of {} leaves a column unnamed; if it is not the header, set source.header",
          header.line, name_);
    }
    return start;
  }

 private:
  bool has_header() const { return options_.header_line != 0; }
  bool Contains(char c) const { return sample_.text.find(c) != std::string_view::npos; }

  CsvTable Table(char separator) const {
    return {sample_, {separator, quote_, newline_}, line_, !options_.header_line};
  }

  Error NotText() const {
    return Failed("{} does not begin with UTF-8 text", name_)
        .Hint(
            "if it has another encoding, name it: --set source.encoding=windows-1252, or utf-16le");
  }

  Result<CsvTable> BestTable() const {
    std::vector<CsvTable> tables;
    for (const char separator : kCsvSeparators) {
      if (!Contains(separator)) continue;
      CsvTable table = Table(separator);
      // In a file that is named for its tabs and has none, only a plain case counts.
      const bool is_plain = table.titles() == 0 && table.CountEvenRows() == table.rows().size();
      if (table.CountEvenRows() > 0 && (format_ != Format::kTsv || is_plain)) {
        tables.push_back(std::move(table));
      }
    }
    if (tables.empty()) {
      // There is one column, so whatever its lines hold is text.
      const auto* unused =
          std::ranges::find_if(kCsvSeparators, [&](char c) { return !Contains(c); });
      return Table(format_ == Format::kTsv || unused == kCsvSeparators.end() ? '\t' : *unused);
    }
    std::ranges::sort(tables, std::greater(), Likelihood);
    if (tables.size() > 1 && Likelihood(tables[0]) == Likelihood(tables[1])) {
      const std::string first = Spell(tables[0].syntax().separator);
      return Failed("cannot tell whether {} or {} separates the cells of {}", first,
                    Spell(tables[1].syntax().separator), name_)
          .Hint("name it, as in --set source.separator={}", first);
    }
    return std::move(tables.front());
  }

  Status CheckHeader(const CsvTable& table) const {
    const SampleRow& first = table.rows().front();
    if (has_header() && !IsUtf8(first.text)) return NotText();
    if (options_.header_line) return {};
    if (table.is_doubtful()) {
      return Failed("cannot tell where the header of {} is: {} splits its rows only from line {}",
                    name_, Spell(table.syntax().separator), first.line)
          .Hint(
              "give its line, as in --set source.header={}; if the file has one column, "
              "--set source.header=1 reads it so",
              first.line);
    }
    if (table.StartsWithData()) {
      return Failed("line {} of {} looks like data, not like a header", first.line, name_)
          .Hint(
              "add --set source.header=false if the file has no header, or --set "
              "source.header={} if that line is one",
              first.line);
    }
    return {};
  }

  void Describe(const CsvTable& table, CsvStart& start) const {
    const SampleRow& first = table.rows().front();
    const auto body = table.rows().subspan(1);
    // Columns at the end with neither a name nor a value are only trailing separators.
    size_t columns = has_header() ? first.used : first.cells.size();
    size_t width = first.cells.size();
    for (const SampleRow& row : body) {
      if (row.used <= first.cells.size()) columns = std::max(columns, row.used);
    }
    // So are empty cells past the header's end, but only if they are the rule: in one row they can
    // mean that an unquoted separator has pushed its cells along.
    const auto is_trailed = [&](const SampleRow& row) {
      return row.cells.size() > width && row.used <= width;
    };
    const auto is_exact = [&](const SampleRow& row) { return row.cells.size() == width; };
    if (std::ranges::count_if(body, is_trailed) > std::ranges::count_if(body, is_exact)) {
      width = std::ranges::find_if(body, is_trailed)->cells.size();
    }

    std::vector<std::string> names = has_header() ? first.cells : options_.names;
    if (has_header() || names.empty()) names.resize(columns);
    const auto is_spaced = [](const SampleRow& row) { return row.is_spaced; };
    start.layout = {
        .separator = table.syntax().separator,
        .quote = quote_,
        .names = DistinctNames(names),
        .spare_cells = width - std::min(width, names.size()),
        .is_padded = first.is_spaced &&
                     static_cast<size_t>(std::ranges::count_if(body, is_spaced)) * 2 >= body.size(),
        .decimal_mark = options_.decimal_mark,
        .date_order = options_.date_order,
        .null_text = options_.null_text};
    start.first_line = has_header() ? first.last_line + 1 : first.line;
    if (!options_.header_line && columns > 1) start.header = first.text;
    start.header_line = first.line;
  }

  static std::vector<std::string> DistinctNames(std::vector<std::string> names) {
    for (std::string& name : names) name = std::string(Trim(name));
    const std::set<std::string> written(names.begin(), names.end());
    std::set<std::string> taken;
    for (size_t i = 0; i < names.size(); ++i) {
      if (!names[i].empty() && taken.insert(names[i]).second) continue;
      const std::string stem = names[i].empty() ? "column" : names[i];
      size_t number = names[i].empty() ? i + 1 : 2;
      do {
        names[i] = fmt::format("{}_{}", stem, number++);
      } while (written.contains(names[i]) || !taken.insert(names[i]).second);
    }
    return names;
  }

  /// What is left of the sample, and the line at which that begins.
  CsvSample sample_;
  uint64_t line_ = 1;
  Format format_;
  const CsvOptions& options_;
  std::string_view name_;
  char newline_ = '\n';
  char quote_ = '"';
};

}  // namespace

std::optional<CsvSample> TakeCsvSample(std::string_view text, bool is_whole_file) {
  for (size_t size = kSampleBytes; size < text.size(); size *= 2) {
    const std::string_view start = text.substr(0, size);
    const auto lines = std::max(std::ranges::count(start, '\n'), std::ranges::count(start, '\r'));
    if (lines >= kSampleLines || size >= kMaxSampleBytes) return CsvSample{start, false};
  }
  return is_whole_file ? std::optional(CsvSample{text, true}) : std::nullopt;
}

Result<CsvStart> SniffCsv(CsvSample sample, Format format, const CsvOptions& options,
                          std::string_view name) {
  return Sniffer(sample, format, options, name).Sniff();
}

}  // namespace headrace
