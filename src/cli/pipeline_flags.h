#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>
#include <vector>

#include "pipeline/recipe.h"

namespace headrace {

/// The flags that stand for a pipeline file, or change one.
struct PipelineFlags {
  /// A pipeline file.
  std::string file;
  std::string parser;
  std::vector<std::string> steps;
  std::vector<std::string> hooks;
  std::vector<std::string> properties;
  std::vector<std::string> inputs;
  std::vector<std::string> sets;
  /// By flag: those that each set one option.
  std::map<std::string, std::string> values;

  void AddTo(CLI::App& command);
  /// Only those for code, --set and --threads.
  void AddCodeFlagsTo(CLI::App& command);

  /// Lays the flags over `recipe`. The nth --step changes the code of its nth step.
  Status ApplyTo(Recipe& recipe) const;
  Result<Recipe> ToRecipe() const;
};

/// Whether `text` is a FILE[:NAME] in a language that some step runs.
bool NamesCode(std::string_view text);

}  // namespace headrace
