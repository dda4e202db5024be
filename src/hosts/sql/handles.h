#pragma once

// DuckDB's C handles, with owners.

#include <duckdb.h>

#include <string>
#include <utility>

#include "core/status.h"

namespace headrace::sql {

template <typename Handle, void (*kDestroy)(Handle*)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Handle handle) : handle_(handle) {}
  Owned(Owned&& other) noexcept { std::swap(handle_, other.handle_); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() { kDestroy(&handle_); }

  operator Handle() const { return handle_; }
  /// For a function that fills in a new handle.
  Handle* out() { return &handle_; }

 private:
  Handle handle_{};
};

using Chunk = Owned<duckdb_data_chunk, duckdb_destroy_data_chunk>;
using Connection = Owned<duckdb_connection, duckdb_disconnect>;
using LogicalType = Owned<duckdb_logical_type, duckdb_destroy_logical_type>;
using Prepared = Owned<duckdb_prepared_statement, duckdb_destroy_prepare>;
using QueryResult = Owned<duckdb_result, duckdb_destroy_result>;

/// Copies and frees text that DuckDB allocated. Null is empty.
inline std::string TakeText(const char* text) {
  std::string copy = text == nullptr ? "" : text;
  duckdb_free(const_cast<char*>(text));
  return copy;
}

inline Status FromDuckDb(duckdb_error_data outcome) {
  const Owned<duckdb_error_data, duckdb_destroy_error_data> owned(outcome);
  if (outcome == nullptr || !duckdb_error_data_has_error(outcome)) return {};
  return Failed("{}", duckdb_error_data_message(outcome));
}

}  // namespace headrace::sql
