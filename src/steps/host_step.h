#pragma once

#include <array>
#include <memory>

#include "core/json.h"
#include "core/options.h"
#include "core/step.h"

namespace headrace {

/// The options that user code has in every language.
inline constexpr auto kHostOptions = std::to_array<Option>({
    {.name = "path",
     .type = OptionType::kPath,
     .help = "The code: a file, or a glob of files that are loaded in the order of their names.",
     .required = true},
    {.name = "function",
     .type = OptionType::kText,
     .help = "The function to call, unless there is one obvious choice."},
    {.name = "properties",
     .type = OptionType::kTextMap,
     .help = "Names and values that the code can read."},
    {.name = "timeout",
     .type = OptionType::kDuration,
     .help = "The time that one record may take.",
     .default_value = "5s"},
    {.name = "load_timeout",
     .type = OptionType::kDuration,
     .help = "The time that the code may take to load.",
     .default_value = "10s"},
    {.name = "memory_limit",
     .type = OptionType::kSize,
     .help = "The memory that each of the code's processes may use.",
     .default_value = "1GiB"},
    {.name = "retries",
     .type = OptionType::kCount,
     .help = "How often a record is tried again when the code throws `Retry`.",
     .default_value = "5"},
});

struct HostLanguage {
  std::string_view program;
  /// Separated by `|`. A glob's other matches are not code.
  std::string_view extensions;
};

/// A step that runs user code in host processes. It loads the code in a first host before
/// returning. `settings` go to each host, beside those of kHostOptions.
Result<std::unique_ptr<Step>> NewHostStep(const HostLanguage& language, const Options& options,
                                          Json settings);

}  // namespace headrace
