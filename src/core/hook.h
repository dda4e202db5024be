#pragma once

#include <string>

#include "core/file.h"

namespace headrace {

/// What runs after output. One thread at a time calls it.
class Hook {
 public:
  virtual ~Hook() = default;

  /// Such as "notify.py:send". Calls that are still owed are stored under it.
  virtual const std::string& name() const = 0;
  virtual bool wants_rows() const = 0;

  /// `commit` is JSON: {id, pipeline, table, counts: {read, written, dropped, dead}}. `rows` is a
  /// parcel of what the sink took, or null. A failure leaves the call owed.
  virtual Status Run(const std::string& commit, const File* rows) = 0;
};

}  // namespace headrace
