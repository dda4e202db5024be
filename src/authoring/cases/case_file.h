#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "authoring/trial.h"

namespace headrace::authoring {

/// What becomes of a case's input.
struct Fate {
  /// By the sink's name, or under the empty name if there is one sink.
  std::map<std::string, std::vector<std::string>> outputs{};
  /// A part of each message, in order.
  std::vector<std::string> errors{};
  std::optional<uint64_t> dropped{};
};

/// Lines of a file, counted from 0, up to but not including `end`.
struct LineSpan {
  size_t begin = 0;
  size_t end = 0;
};

struct TestCase {
  std::string name{};
  Place place{};
  Subject subject{};
  std::vector<std::string> ignored{};
  std::optional<bool> is_ordered{};

  // It has one of these inputs:
  std::optional<std::vector<StoredRecord>> records{};
  std::optional<std::string> raw{};
  fs::path file{};
  /// So many records of the pipeline's own source.
  uint64_t read = 0;
  /// Of `raw` or `file`.
  std::string format{};

  /// Absent until it is written down.
  std::optional<Fate> expected{};

  // For editing. A case in braces has no lines of its own, and is edited by bytes.
  std::optional<LineSpan> lines{};
  std::vector<LineSpan> expectation_lines{};
  size_t offset = 0;
  std::vector<size_t> expectation_offsets{};
};

struct CaseFile {
  fs::path path;
  std::string text;
  /// What its cases start from.
  TestCase defaults{};
  std::vector<TestCase> cases{};
  /// Those of the `cases` key, if it is there.
  std::optional<LineSpan> list_lines{};
};

Result<CaseFile> ParseCaseFile(const fs::path& path, std::string text);
Result<CaseFile> ReadCaseFile(const fs::path& path);

/// `path` if it is a test file, or else the one beside it: redact.test.yaml for redact.js:process.
fs::path CaseFileFor(const fs::path& path);

/// Those of CaseFileFor each path, and all that are in each folder, in the order of their names.
Result<std::vector<fs::path>> FindCaseFiles(const std::vector<std::string>& paths);

}  // namespace headrace::authoring
