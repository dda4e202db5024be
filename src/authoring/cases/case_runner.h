#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "authoring/cases/case_file.h"
#include "authoring/project_files.h"

namespace headrace::authoring {

struct CaseResult {
  std::string name;
  Place place;
  /// For people. Empty if it passed.
  std::vector<std::string> problems{};
  /// With secrets masked. Absent if the code could not be loaded.
  std::optional<Fate> actual{};
  double seconds = 0;

  bool passed() const { return problems.empty(); }
};

/// Runs cases on the production path, with no sink, state or hook. Cases that have the same
/// settings share a pipeline, and so the time that it takes to load.
class CaseRunner {
 public:
  explicit CaseRunner(const Workshop& workshop) : workshop_(workshop) {}

  CaseResult Run(const TestCase& test);

 private:
  Result<Recipe> RecipeFor(const TestCase& test);
  Result<fs::path> WriteRaw(const TestCase& test, const Setting& source);
  Result<Pipeline*> PipelineFor(const TestCase& test);
  Status Play(const TestCase& test, CaseResult& result);

  const Workshop& workshop_;
  /// The latest few, by their recipe.
  std::deque<std::pair<std::string, Result<Pipeline>>> pipelines_;
  /// Holds `raw` input as a file, for the source to read.
  ScratchFolder scratch_;
};

}  // namespace headrace::authoring
