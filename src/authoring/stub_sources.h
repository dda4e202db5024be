#pragma once

#include <memory>
#include <vector>

#include "core/source.h"

namespace headrace::authoring {

/// Gives these batches each time that it is opened.
std::unique_ptr<Source> NewMemorySource(std::vector<Batch> batches);

/// Records that a person has written: JSON if all are objects, and otherwise lines of text.
std::vector<StoredRecord> AsTyped(const std::vector<std::string>& texts);

/// One batch of records, which share a layout.
Result<std::unique_ptr<Source>> NewMemorySource(std::span<const StoredRecord> records);

/// The start of `source`, which has been checked and must outlive the result.
std::unique_ptr<Source> NewLimitedSource(Source& source, uint64_t max_records, bool may_reopen);

}  // namespace headrace::authoring
