#pragma once

#include <atomic>

#include "core/text.h"
#include "storage/store.h"

namespace headrace::tables {

/// Thirty-two unique hex digits that begin with the time. Files are read and merged in the order
/// of their names, so naming them by these keeps a partition's rows roughly in the order written.
inline std::string AscendingId() {
  static std::atomic<uint16_t> count = 0;
  return fmt::format("{:012x}{:04x}{}", Now().time_since_epoch().count(), count++, UniqueId());
}

}  // namespace headrace::tables
