#pragma once

// Changes a test file's lines in place, so that its comments and layout stay.

#include <map>
#include <string>
#include <vector>

#include "authoring/cases/case_file.h"

namespace headrace::authoring {

/// The file with these expectations, by the index of the case.
Result<CaseFile> WithExpectations(const CaseFile& file, const std::map<size_t, Fate>& fates);

struct NewCase {
  std::string name;
  /// They share a layout.
  std::vector<StoredRecord> input;
};

/// The file with more cases, which expect nothing yet. Secrets in their records are masked.
Result<CaseFile> WithCases(const CaseFile& file, const std::vector<NewCase>& cases);

/// Replaces the file on disk, whole or not at all.
Status Save(const CaseFile& file);

}  // namespace headrace::authoring
