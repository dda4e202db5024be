#pragma once

#include <map>
#include <memory>

#include "hosts/sql/tables.h"

namespace headrace::sql {

using Buffers = std::map<uint32_t, std::unique_ptr<SharedBuffer>>;

/// A DuckDB in memory that carries out the requests of requests.h.
class Database {
 public:
  /// Takes the kLoad message, and confines the process.
  Status Open(const Json& settings);
  Json Answer(const Json& requests, const Buffers& buffers, const File& attached);

 private:
  Result<Json> Do(const Json& request, const Buffers& buffers, const File& attached);
  Result<Json> Run(const std::string& sql);
  Result<Json> Prepare(const std::string& sql, bool keeps_null_type);
  Result<Json> Fetch(SharedBuffer& buffer, size_t enough);
  Status Check(duckdb_result* result);

  Tables tables_;
  Owned<duckdb_database, duckdb_close> database_;
  Connection connection_;
  /// For conversions, which happen while the other is busy.
  Connection converter_;
  Owned<duckdb_arrow_options, duckdb_destroy_arrow_options> arrow_options_;
  Prepared prepared_;
  std::unique_ptr<SchemaTree> result_schema_;
  QueryResult result_;
  bool has_null_type_ = false;
  bool is_spoiled_ = false;
};

}  // namespace headrace::sql
