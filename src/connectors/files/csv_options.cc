#include "connectors/files/csv_options.h"

#include "core/rows_module.h"
#include "core/text.h"
#include "formats/row_formats.h"

namespace headrace {
namespace {

bool IsOneCharacter(const std::string& text) {
  return text.size() == 1 && static_cast<unsigned char>(text[0]) < 0x80 && text != "\n" &&
         text != "\r";
}

Error MustBe(const Options& options, std::string_view name, std::string_view values) {
  return BadUsage("`{}` must be {}, not `{}`", name, values, options.Text(name))
      .At(options.PlaceOf(name));
}

}  // namespace

Result<char> ParseSeparator(const Options& options) {
  const std::string& text = options.Text("separator");
  if (Lowercase(text) == "tab" || text == "\\t") return '\t';
  if (Lowercase(text) == "space") return ' ';
  if (IsOneCharacter(text) && text != "\"") return text.front();
  return MustBe(options, "separator", "`tab`, `space` or one ASCII character other than a quote");
}

Result<CsvOptions> ParseCsvOptions(const Options& options) {
  CsvOptions csv{.decimal_mark = options.Text("decimal_mark"),
                 .date_order = options.Text("date_order"),
                 .null_text = options.Text("null_text")};
  if (options.Has("separator")) {
    HR_ASSIGN(csv.separator, ParseSeparator(options));
  }
  if (const std::string& quote = options.Text("quote"); Lowercase(quote) == "none") {
    csv.quote = CsvLayout::kNoQuote;
  } else if (IsOneCharacter(quote) && quote.front() != csv.separator) {
    csv.quote = quote.front();
  } else if (options.Has("quote")) {
    return MustBe(options, "quote", "`none` or one ASCII character other than the separator");
  }
  if (options.Has("header")) {
    const std::string header = Lowercase(options.Text("header"));
    csv.header_line = header == "false" ? 0 : header == "true" ? 1 : ParseCount(header);
    if (!csv.header_line) return MustBe(options, "header", "`false` or a line's number");
  }
  if (csv.header_line == 0 && options.Has("schema")) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    HR_ASSIGN(csv.names, module->formats().ColumnNames(options.Nested("schema")));
  }
  return csv;
}

}  // namespace headrace
