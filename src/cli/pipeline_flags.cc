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
     "A file, glob, folder or URL, - for standard input, a table such as delta:DIR, or code such "
     "as pull.py:orders"},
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

/// The components that have `properties`.
constexpr std::string_view kCodeTypes = "javascript|python|cpp";

struct NamedCode {
  std::string_view type;  ///< Empty if no step runs it.
  std::string_view path;
  std::string_view function{};
};

std::string_view LanguageOf(std::string_view path) {
  const std::string extension = Lowercase(fs::path(path).extension().native());
  for (const auto& step : Components().steps) {
    if (std::ranges::count(Split(step.extensions, '|'), extension) > 0) return step.type;
  }
  if (extension == ".sql") return "sql";
  // Dataflow takes a glob such as udf/*, and loads the JavaScript among its matches.
  return path.ends_with('*') ? "javascript" : "";
}

NamedCode ParseCode(std::string_view text) {
  // A colon can also be part of the path, and a second one part of a name: `pkg.module:function`.
  std::error_code ignored;
  for (size_t colon = text.find(':', text.rfind('/') + 1); colon != std::string_view::npos;
       colon = text.find(':', colon + 1)) {
    const std::string_view path = text.substr(0, colon);
    const std::string_view type = fs::is_directory(path, ignored) ? "python" : LanguageOf(path);
    if (!type.empty() && !fs::exists(text, ignored)) return {type, path, text.substr(colon + 1)};
  }
  return {LanguageOf(text), text};
}

class Assigner {
 public:
  explicit Assigner(Recipe& recipe) : recipe_(recipe) {}

  void Assign(std::vector<std::string> path, std::string_view value, std::string_view flag) {
    recipe_.assignments.push_back({std::move(path), std::string(value), std::string(flag)});
  }

  void AssignShorthand(const Shorthand& shorthand, std::string_view value) {
    const std::vector<std::string_view> path = Split(shorthand.option, '.');
    if (path.back() == "path") {
      const std::string prefix = Lowercase(value.substr(0, value.find(':')));
      const bool is_table =
          prefix.size() < value.size() && std::ranges::count(Split(kTableTypes, '|'), prefix) > 0;
      if (const NamedCode code = ParseCode(value);
          !is_table && shorthand.flag == "--from" && code.type == "python") {
        AssignCode({"source"}, code, shorthand.flag);
        return;
      }
      Assign({std::string(path.front()), "type"}, is_table ? prefix : "file", shorthand.flag);
      if (is_table) value.remove_prefix(prefix.size() + 1);
    }
    if (!value.empty()) Assign({path.begin(), path.end()}, value, shorthand.flag);
  }

  Status AssignCode(const std::vector<std::string>& at, std::string_view text,
                    std::string_view flag) {
    const NamedCode code = ParseCode(text);
    if (code.type.empty()) {
      return BadUsage("{}: cannot tell the language of {}", flag, text)
          .Hint(
              "give FILE or FILE:FUNCTION, where FILE ends in .js, .ts, .py, .whl, .egg, .sql or "
              ".so; FOLDER:package.module.Name for Python; or the name of a built-in step");
    }
    AssignCode(at, code, flag);
    return {};
  }

  /// Adds each KEY=VALUE to the map at each of `maps`.
  Status AssignPairs(const std::vector<std::string>& pairs, std::string_view flag,
                     const std::vector<std::vector<std::string>>& maps) {
    for (const std::string& pair : pairs) {
      const size_t equals = pair.find('=');
      if (equals == std::string::npos || equals == 0) return BadUsage("{} takes KEY=VALUE", flag);
      for (const auto& map : maps)
        AssignIn(map, pair.substr(0, equals), pair.substr(equals + 1), flag);
    }
    return {};
  }

 private:
  void AssignIn(std::vector<std::string> map, std::string key, std::string_view value,
                std::string_view flag) {
    map.push_back(std::move(key));
    Assign(std::move(map), value, flag);
  }

  void AssignCode(const std::vector<std::string>& at, const NamedCode& code,
                  std::string_view flag) {
    AssignIn(at, "type", code.type, flag);
    AssignIn(at, "path", code.path, flag);
    if (!code.function.empty()) AssignIn(at, "function", code.function, flag);
  }

  Recipe& recipe_;
};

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
  command.add_option("--parse", parser, "Code that makes the records of each file")
      ->type_name("FILE[:NAME]");
  add_list("--step", "FILE[:NAME]", steps, "Code, or a built-in step; repeat it for more steps");
  add_list("--after", "FILE[:NAME]", hooks, "Code to call once each commit is visible");
  add_list("--property", "KEY=VALUE", properties, "A value that all the code can read");
  add_list("--input", "NAME=SOURCE", inputs, "A table that steps on rows can join or look up");
  add_list("--set", "KEY=VALUE", sets,
           "Any option, such as steps.0.timeout=30s; see `headrace options`");
  AddShorthand(command, kShorthands.back(), values["--threads"]);
}

Status PipelineFlags::ApplyTo(Recipe& recipe) const {
  Assigner assigner(recipe);
  for (const Shorthand& shorthand : kShorthands) {
    const auto given = values.find(std::string(shorthand.flag));
    if (given != values.end() && !given->second.empty())
      assigner.AssignShorthand(shorthand, given->second);
  }
  if (!parser.empty()) HR_TRY(assigner.AssignCode({"source", "parse"}, parser, "--parse"));
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].find_first_of("./:*") == std::string::npos) {
      assigner.Assign({"steps", std::to_string(i), "type"}, steps[i], "--step");
    } else {
      HR_TRY(assigner.AssignCode({"steps", std::to_string(i)}, steps[i], "--step"));
    }
  }
  for (size_t i = 0; i < hooks.size(); ++i)
    HR_TRY(assigner.AssignCode({"after", std::to_string(i)}, hooks[i], "--after"));

  const std::string each_code = fmt::format("*{}", kCodeTypes);
  const std::string if_code = fmt::format("?{}", kCodeTypes);
  HR_TRY(assigner.AssignPairs(properties, "--property",
                              {{"source", if_code, "properties"},
                               {"source", "parse", if_code, "properties"},
                               {"steps", each_code, "properties"},
                               {"after", each_code, "properties"}}));
  HR_TRY(assigner.AssignPairs(inputs, "--input", {{"steps", "*sql|python|cpp", "inputs"}}));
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
