#pragma once

// User code as a source, a parser and a hook, in any language that has the job.

#include <memory>

#include "core/registry.h"
#include "steps/code.h"

namespace headrace {

inline constexpr std::string_view kAmpleMemoryHelp =
    "The memory that each of the code's processes may use. By default half of the machine's.";

inline constexpr auto kIngestOptions = JoinOptions(
    WithDefault(WithDefault(kHostOptions, "memory_limit", "", kAmpleMemoryHelp), "timeout", "10m",
                "The time that the code may take to give its next record."),
    std::to_array<Option>({
        {.name = "cursor_column",
         .type = OptionType::kText,
         .help = "A column of numbers or times that rises with new rows. The code's cursor is then "
                 "the largest value so far, less `look_back`, and no row is delivered twice."},
        {.name = "look_back",
         .type = OptionType::kText,
         .help = "How far before the largest value rows may still turn up: a number, or a time "
                 "such as `10m` or `3d`."},
        {.name = "schema",
         .type = OptionType::kNested,
         .help = "The columns and their types, or the path of a schema file. By default they are "
                 "inferred."},
    }));

inline constexpr auto kParserOptions =
    WithDefault(WithDefault(kHostOptions, "memory_limit", "", kAmpleMemoryHelp), "timeout", "10m",
                "The time that one file may take.");

inline constexpr auto kHookOptions = JoinOptions(
    WithDefault(WithDefault(WithDefault(kHostOptions, "memory_limit", "", kAmpleMemoryHelp),
                            "timeout", "10m", "The time that one call may take."),
                "retries", "3", "How often a call that fails is made again at once."),
    std::to_array<Option>({
        {.name = "rows",
         .type = OptionType::kBoolean,
         .help = "Keeps a copy of each commit's rows for the call. Without it a run is faster.",
         .default_value = "true"},
    }));

// Each loads the code. `options` have the table above that belongs to it.
Result<std::unique_ptr<Source>> NewCodeSource(CodeSetup setup, const Options& options);
Result<std::unique_ptr<Parser>> NewCodeParser(CodeSetup setup);
Result<std::unique_ptr<Hook>> NewCodeHook(CodeSetup setup, const Options& options);

}  // namespace headrace
