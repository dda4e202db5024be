#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "hosts/sql/handles.h"
#include "parcels/arrow_frames.h"

namespace headrace::sql {

/// Frames from the engine, as a table that DuckDB scans without copying it.
class Table {
 public:
  Table(duckdb_connection converter, const Json& schema, bool numbered);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() { Unmap(); }

  /// `frames` has only `columns`, and lasts until the next Fill. No query may be running.
  void Fill(const std::vector<size_t>& columns, uint64_t rows, std::string_view frames);
  Status FillFromFile(const std::vector<size_t>& columns, uint64_t rows, const File& file,
                      size_t bytes);
  /// The columns that queries have wanted since the last Fill, and that it lacked.
  std::set<size_t> missing() const;

  void Bind(duckdb_bind_info info) const;
  void Start(duckdb_init_info info);
  /// Many threads call this at once.
  Status Scan(duckdb_function_info info, duckdb_data_chunk output) const;

 private:
  struct Column {
    /// A struct of this column alone, since each is converted only if a query reads it.
    std::unique_ptr<SchemaTree> alone;
    Owned<duckdb_arrow_converted_schema, duckdb_destroy_arrow_converted_schema> converted{};
    LogicalType type{};
    /// Why DuckDB cannot read it. That matters only if a query tries.
    Status unreadable{};
    /// Its place in the frames, or -1.
    int64_t child = -1;
  };

  Status FindType(Column& column) const;
  Result<Chunk> Convert(const Column& column, ArrowArray* values) const;
  void Unmap();

  duckdb_connection converter_;
  std::vector<Column> columns_;
  bool numbered_;

  std::vector<ArrowSchema*> filled_;
  uint64_t rows_ = 0;
  std::string_view frames_;
  bool is_mapped_ = false;

  mutable std::mutex mutex_;
  std::set<size_t> missing_;
};

using Tables = std::map<std::string, std::unique_ptr<Table>>;

/// Makes kScanFunction read from `tables`, which must outlive the database.
Status RegisterScan(duckdb_connection connection, Tables& tables);

}  // namespace headrace::sql
