#pragma once

#include <array>

#include "core/options.h"
#include "formats/csv_sniffer.h"

namespace headrace {

inline constexpr auto kCsvSourceOptions = std::to_array<Option>({
    {.name = "separator",
     .type = OptionType::kText,
     .help = "For CSV: one character, or `tab` or `space`. By default each file's start tells."},
    {.name = "quote",
     .type = OptionType::kText,
     .help = "For CSV: the character around cells that hold separators, or `none`."},
    {.name = "header",
     .type = OptionType::kText,
     .help = "For CSV: the line that names the columns, or `false` if none does. By default the "
             "first that is not a title."},
    {.name = "decimal_mark",
     .type = OptionType::kChoice,
     .help = "For CSV: settles what 1,234 and 1.234 mean.",
     .choices = ".|,"},
    {.name = "date_order",
     .type = OptionType::kChoice,
     .help = "For CSV: settles what 03/04/2024 means.",
     .choices = "dmy|mdy"},
    {.name = "null_text",
     .type = OptionType::kText,
     .help =
         "For CSV: text that means null, such as `NA`. An empty cell without quotes always does."},
});

/// The option `separator` of a source or a sink.
Result<char> ParseSeparator(const Options& options);

/// From a source's kCsvSourceOptions and `schema`.
Result<CsvOptions> ParseCsvOptions(const Options& options);

}  // namespace headrace
