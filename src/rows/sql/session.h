#pragma once

#include <arrow/c/abi.h>

#include <chrono>
#include <span>

#include "core/json.h"
#include "hosts/host_process.h"
#include "parcels/arrow_frames.h"
#include "rows/arrow_rows.h"
#include "rows/sql/names.h"

namespace headrace::sql {

struct Limits {
  /// For each call.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  uint64_t memory = uint64_t{1} << 30;
  /// Whether the host may use every core, and the disk.
  bool is_large = false;
};

/// A table's rows in a file with no name, as frames.
class SpooledTable {
 public:
  /// Every batch has the schema of the first.
  Status Append(const arrow::RecordBatch& batch);

  /// Null until a batch has come.
  const SchemaPtr& schema() const { return schema_; }
  const File& file() const { return file_; }
  Json FillRequest(const std::string& table) const;

 private:
  SchemaPtr schema_;
  File file_;
  size_t bytes_ = 0;
  uint64_t rows_ = 0;
};

/// What came of some requests. See hosts/sql/requests.h.
struct Answer {
  Json json{};
  /// What DuckDB refused, or how the host was lost.
  std::optional<Error> error{};
  /// The error's offset in its statement.
  std::optional<size_t> position{};
};

/// The engine's side of one SQL host. A failed Result stops the run; a query's own fault is in the
/// Answer. One thread at a time calls it.
class Session {
 public:
  static Result<std::unique_ptr<Session>> Start(const Limits& limits);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  bool is_alive() const { return host_ != nullptr; }
  /// Of the tables that have been defined.
  Names& names() { return names_; }

  Result<Answer> Call(const Json& requests, const Pulse& pulse, const File* attached = nullptr);
  Result<Answer> Run(const std::string& sql, const Pulse& pulse);

  /// Makes `table` a view with these columns, and no rows yet.
  Status Define(const std::string& table, const arrow::Schema& schema, bool numbered,
                const Pulse& pulse);
  Status Load(const std::string& table, const SpooledTable& rows, const Pulse& pulse);
  /// A request that fills `table` with these columns of `batch`, good until the next one.
  Result<Json> FillRequest(const std::string& table, const arrow::RecordBatch& batch,
                           const std::vector<int>& columns);

  /// Only finds the `names` of a query's columns.
  Result<Answer> Bind(const std::string& query, const Pulse& pulse);
  /// Prepares `query`, which has `width` columns, to give those in `wanted` in types that we store.
  Result<Answer> Prepare(const std::string& query, size_t width, const std::vector<size_t>& wanted,
                         const Pulse& pulse);
  /// After `requests`, fetches the next part of the result into `rows`, whose columns have no
  /// names.
  Result<Answer> Fetch(Json requests, BatchPtr& rows, const Pulse& pulse);

 private:
  explicit Session(const Limits& limits) : limits_(limits) {}
  Result<Answer> Await(std::chrono::milliseconds timeout, const Pulse& pulse);

  Limits limits_;
  Names names_;
  fs::path spill_;
  std::unique_ptr<HostProcess> host_;
  std::shared_ptr<SharedBuffer> input_;
  std::shared_ptr<SharedBuffer> output_;
  // Of what was prepared:
  std::unique_ptr<SchemaTree> frame_schema_;
  SchemaPtr given_schema_;
  SchemaPtr plain_schema_;
};

}  // namespace headrace::sql
