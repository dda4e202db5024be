#pragma once

#include <cstddef>

#include "core/status.h"

namespace headrace {

inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;
inline constexpr int kMaxNesting = 1000;

/// Large enough to make a hand-over between processes negligible, small enough to stay in cache.
inline constexpr size_t kBatchBytes = size_t{1} << 20;
inline constexpr size_t kBatchRecords = 16384;

inline Error RecordTooLarge(size_t bytes) {
  return Failed("a record of {} bytes is over the limit of {} MiB", bytes, kMaxRecordBytes >> 20);
}

inline Error NestedTooDeeply() {
  return Failed("the record is nested deeper than the limit of 1,000 levels");
}

}  // namespace headrace
