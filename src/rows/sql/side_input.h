#pragma once

#include <chrono>
#include <mutex>

#include "core/options.h"
#include "core/source.h"
#include "rows/sql/session.h"

namespace headrace::sql {

/// A source that a query reads in full, beside `src`. Thread-safe.
class SideInput {
 public:
  /// `setting` is a path, or the options of a file source. Its key is the table's name.
  static Result<std::unique_ptr<SideInput>> Open(Setting setting);

  const std::string& name() const { return name_; }

  /// Read anew once its files have changed and then been left alone for a moment.
  Result<std::shared_ptr<const SpooledTable>> Rows();

 private:
  SideInput(std::string name, Options options)
      : name_(std::move(name)), options_(std::move(options)) {}

  Result<std::unique_ptr<Source>> CheckedSource() const;
  Result<std::shared_ptr<const SpooledTable>> Read() const;
  std::string Stamp() const;

  std::string name_;
  Options options_;

  std::mutex mutex_;  // Guards:
  std::shared_ptr<const SpooledTable> rows_;
  std::string stamp_read_;
  std::string stamp_seen_;
  std::chrono::steady_clock::time_point looked_;
};

}  // namespace headrace::sql
