#pragma once

#include <string>
#include <vector>

#include "authoring/cases/case_editor.h"
#include "authoring/cases/case_runner.h"
#include "authoring/project_files.h"
#include "core/json.h"

namespace headrace::authoring {

struct FileResult {
  std::string path;
  std::vector<CaseResult> cases{};
  /// Those whose expectations have been rewritten, with what had differed.
  std::vector<CaseResult> updated{};
};

struct SuiteOptions {
  /// Runs only the cases whose names hold this.
  std::string filter{};
  /// Writes what happens into each case that fails.
  bool updates = false;
};

Result<FileResult> RunCaseFile(const CaseFile& file, const Workshop& workshop,
                               const SuiteOptions& options);

/// Adds the code and the fixtures that the file's cases use.
void WatchInputsOf(const CaseFile& file, const Workshop& workshop, FileWatch& watch);

struct Recording {
  /// A test file, or the code or pipeline beside which one is or will be.
  fs::path target;
  /// So many records from the start of the source, as `source` changes it.
  uint64_t records = 0;
  std::vector<Recipe::Assignment> source{};
  std::vector<int64_t> dead_letters{};
  fs::path state{};
};

/// Adds cases that expect what the code does now. They are the result's `updated`.
Result<FileResult> RecordCases(const Recording& recording, const Workshop& workshop);

/// What failed and what was updated, for people.
std::string DescribeResults(const FileResult& file);
Json CaseJson(const CaseResult& result);
std::string JUnitReport(const std::vector<FileResult>& files);

}  // namespace headrace::authoring
