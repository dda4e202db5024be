#pragma once

#include <chrono>
#include <mutex>

#include "rows/side_input.h"
#include "rows/sql/session.h"

namespace headrace::sql {

/// A side input as a query's table. Thread-safe.
class SideTable {
 public:
  explicit SideTable(std::unique_ptr<SideInput> input) : input_(std::move(input)) {}

  const std::string& name() const { return input_->name(); }

  /// Read anew once its files have changed and then been left alone for a moment.
  Result<std::shared_ptr<const SpooledTable>> Rows();

 private:
  Result<std::shared_ptr<const SpooledTable>> Read() const;
  std::string Stamp() const;

  std::unique_ptr<SideInput> input_;

  std::mutex mutex_;  // Guards:
  std::shared_ptr<const SpooledTable> rows_;
  std::string stamp_read_;
  std::string stamp_seen_;
  std::chrono::steady_clock::time_point looked_;
};

}  // namespace headrace::sql
