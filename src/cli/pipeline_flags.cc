#include "cli/pipeline_flags.h"

#include <algorithm>
#include <array>

#include "cli/components.h"
#include "core/text.h"
#include "pipeline/build.h"

namespace headrace {
namespace {

struct Shorthand {
  std::string_view flag;
  std::string_view value_name;
  std::string_view option;
  std::string_view help;
};

constexpr auto kShorthands = std::to_array<Shorthand>({
    {"--from", "SOURCE", "source.path",
     "A file, glob, folder or URL, - for standard input, or a table such as delta:DIR"},
    {"--from-format", "FORMAT", "source.format",
     "jsonl, json, text, csv, tsv, parquet, avro or arrow"},
    {"--to", "SINK", "sink.path",
     "A file, folder or URL, - for standard output, or delta:DIR, hudi:DIR or iceberg:DIR"},
    {"--to-format", "FORMAT", "sink.format", "jsonl, json, text, csv, tsv, parquet, avro or arrow"},
    {"--key", "COLS", "sink.key", "The columns by which a table's rows are updated and deleted"},
    {"--order-by", "COL", "sink.order_by",
     "Of two rows with one key, that with the larger value here wins"},
    {"--partition-by", "COLS", "sink.partition_by", "Columns, or date(COL)"},
    {"--commit-every", "RECORDS", "commit_every", "Commit after this many source records"},
    {"--name", "NAME", "name", "What the checkpoint and dead letters belong to"},
    {"--state", "DIR", "state", "The state folder (default: .headrace)"},
    {"--threads", "N", "threads",
     "Batches in progress at once (default: one for each core, up to 8)"},
});

struct Code {
  std::string_view type;  ///< Empty if no step runs it.
  std::string_view path;
  std::string_view function{};
};

Code ParseCode(std::string_view text) {
  Code code{.path = text};
  // A colon can also be part of the path.
  if (const size_t colon = text.rfind(':');
      colon != std::string_view::npos &&
      text.find_first_of("./", colon) == std::string_view::npos) {
    code.path = text.substr(0, colon);
    code.function = text.substr(colon + 1);
  }
  const std::string extension = Lowercase(fs::path(code.path).extension().native());
  for (const auto& step : Components().steps) {
    if (std::ranges::count(Split(step.extensions, '|'), extension) > 0) code.type = step.type;
  }
  if (extension == ".sql") code.type = "sql";
  // Dataflow takes a glob such as udf/*, and loads the JavaScript among its matches.
  if (code.path.ends_with('*')) code.type = "javascript";
  return code;
}

void AddShorthand(CLI::App& command, const Shorthand& shorthand, std::string& value) {
  command.add_option(std::string(shorthand.flag), value, std::string(shorthand.help))
      ->type_name(std::string(shorthand.value_name));
}

}  // namespace

bool NamesCode(std::string_view text) { return !ParseCode(text).type.empty(); }

void PipelineFlags::AddTo(CLI::App& command) {
  for (const Shorthand& shorthand : kShorthands) {
    if (shorthand.flag != "--threads")
      AddShorthand(command, shorthand, values[std::string(shorthand.flag)]);
  }
  AddCodeFlagsTo(command);
}

void PipelineFlags::AddCodeFlagsTo(CLI::App& command) {
  const auto add_list = [&](const char* flag, const char* value_name,
                            std::vector<std::string>& list, const char* help) {
    command.add_option(flag, list, help)->type_name(value_name)->allow_extra_args(false);
  };
  add_list("--step", "FILE[:NAME]", steps, "Code, or a built-in step; repeat it for more steps");
  add_list("--property", "KEY=VALUE", properties, "A value that the code of every step can read");
  add_list("--input", "NAME=SOURCE", inputs, "A table that SQL steps can join or look up");
  add_list("--set", "KEY=VALUE", sets,
           "Any option, such as steps.0.timeout=30s; see `headrace options`");
  AddShorthand(command, kShorthands.back(), values["--threads"]);
}

Status PipelineFlags::ApplyTo(Recipe& recipe) const {
  const auto assign = [&](std::vector<std::string> path, std::string_view value,
                          std::string_view flag) {
    recipe.assignments.push_back({std::move(path), std::string(value), std::string(flag)});
  };
  for (const Shorthand& shorthand : kShorthands) {
    const auto given = values.find(std::string(shorthand.flag));
    if (given == values.end() || given->second.empty()) continue;
    const std::vector<std::string_view> path = Split(shorthand.option, '.');
    std::string_view value = given->second;
    if (path.back() == "path") {
      const std::string prefix = Lowercase(value.substr(0, value.find(':')));
      const bool is_table =
          prefix.size() < value.size() && std::ranges::count(Split(kTableTypes, '|'), prefix) > 0;
      assign({std::string(path.front()), "type"}, is_table ? prefix : "file", shorthand.flag);
      if (is_table) value.remove_prefix(prefix.size() + 1);
    }
    if (!value.empty()) assign({path.begin(), path.end()}, value, shorthand.flag);
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    const Code code = ParseCode(steps[i]);
    const std::string index = std::to_string(i);
    if (steps[i].find_first_of("./:*") == std::string::npos) {
      assign({"steps", index, "type"}, steps[i], "--step");
      continue;
    }
    if (code.type.empty()) {
      return BadUsage("--step: cannot tell the language of {}", steps[i])
          .Hint("give FILE.js, FILE.js:FUNCTION, FILE.sql, or the name of a built-in step");
    }
    assign({"steps", index, "type"}, code.type, "--step");
    assign({"steps", index, "path"}, code.path, "--step");
    if (!code.function.empty()) assign({"steps", index, "function"}, code.function, "--step");
  }
  const auto assign_pairs = [&](const std::vector<std::string>& pairs, const char* flag,
                                const char* type, const char* option) -> Status {
    for (const std::string& pair : pairs) {
      const size_t equals = pair.find('=');
      if (equals == std::string::npos || equals == 0) return BadUsage("{} takes KEY=VALUE", flag);
      assign({"steps", fmt::format("*{}", type), option, pair.substr(0, equals)},
             pair.substr(equals + 1), flag);
    }
    return {};
  };
  HR_TRY(assign_pairs(properties, "--property", "javascript", "properties"));
  HR_TRY(assign_pairs(inputs, "--input", "sql", "inputs"));
  for (const std::string& set : sets) HR_TRY(recipe.Set(set));
  return {};
}

Result<Recipe> PipelineFlags::ToRecipe() const {
  Recipe recipe;
  if (!file.empty()) {
    if (!values.at("--from").empty() && !file.ends_with(".yaml") && !file.ends_with(".yml")) {
      return BadUsage("{} is not a pipeline file", file)
          .Hint("if the shell expanded a glob, quote it: --from 'logs/*.jsonl'");
    }
    if (!steps.empty())
      return BadUsage("--step cannot be combined with a pipeline file")
          .Hint("use --set steps.0.path=FILE");
    recipe.file = fs::absolute(file);
  } else if (values.at("--from").empty() || values.at("--to").empty()) {
    return BadUsage("give a pipeline file, or both --from and --to")
        .Hint("headrace run --from in.jsonl --step code.js --to out.jsonl");
  }
  HR_TRY(ApplyTo(recipe));
  return recipe;
}

}  // namespace headrace
