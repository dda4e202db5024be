#include "hosts/sql/tables.h"

#include <sys/mman.h>

#include <numeric>

#include "hosts/sql/requests.h"

namespace headrace::sql {
namespace {

/// The pages of a file that have been read would otherwise count as the process's memory.
constexpr size_t kResidentBytes = size_t{32} << 20;
/// More than any machine has, which leaves the number to DuckDB's setting.
constexpr idx_t kAnyThreads = 4096;

/// One pass over a table.
struct Cursor {
  std::vector<idx_t> columns;

  std::mutex mutex;  // Guards:
  std::string_view rest;
  int64_t next_row = 0;
  size_t bytes_resident = 0;
};

void Bind(duckdb_bind_info info) {
  const auto& tables = *static_cast<Tables*>(duckdb_bind_get_extra_info(info));
  const Owned<duckdb_value, duckdb_destroy_value> name(duckdb_bind_get_parameter(info, 0));
  const auto found =
      duckdb_is_null_value(name) ? tables.end() : tables.find(TakeText(duckdb_get_varchar(name)));
  if (found == tables.end()) {
    duckdb_bind_set_error(info, "there is no such input");
    return;
  }
  duckdb_bind_set_bind_data(info, found->second.get(), nullptr);
  found->second->Bind(info);
}

}  // namespace

Table::Table(duckdb_connection converter, const Json& schema, bool numbered)
    : converter_(converter), numbered_(numbered) {
  Json alone = schema;
  for (const Json& field : schema.at("children")) {
    alone["children"] = Json::array({field});
    Column& column = columns_.emplace_back(std::make_unique<SchemaTree>(alone));
    column.unreadable = FindType(column);
    if (!column.unreadable.ok())
      column.type = LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_BLOB));
  }
}

Status Table::FindType(Column& column) const {
  ArrowSchema schema = column.alone->schema();
  HR_ASSIGN(const auto empty, FrameArray::Read(schema, {}));
  HR_TRY(FromDuckDb(duckdb_schema_from_arrow(converter_, &schema, column.converted.out())));
  HR_ASSIGN(const Chunk chunk, Convert(column, empty->array().children[0]));
  column.type = LogicalType(duckdb_vector_get_column_type(duckdb_data_chunk_get_vector(chunk, 0)));
  return {};
}

Result<Chunk> Table::Convert(const Column& column, ArrowArray* values) const {
  const void* no_validity = nullptr;
  ArrowArray alone{.length = values->length,
                   .n_buffers = 1,
                   .n_children = 1,
                   .buffers = &no_validity,
                   .children = &values,
                   .release = values->release};
  Chunk chunk;
  HR_TRY(
      FromDuckDb(duckdb_data_chunk_from_arrow(converter_, &alone, column.converted, chunk.out())));
  return chunk;
}

void Table::Fill(const std::vector<size_t>& columns, uint64_t rows, std::string_view frames) {
  Unmap();
  filled_.clear();
  missing_.clear();
  for (Column& column : columns_) column.child = -1;
  for (const size_t index : columns) {
    columns_.at(index).child = std::ssize(filled_);
    filled_.push_back(columns_[index].alone->schema().children[0]);
  }
  rows_ = rows;
  frames_ = frames;
}

Status Table::FillFromFile(const std::vector<size_t>& columns, uint64_t rows, const File& file,
                           size_t bytes) {
  Fill(columns, rows, {});
  if (bytes == 0) return {};
  const void* data = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.fd(), 0);
  if (data == MAP_FAILED) return SystemError("map", "the query's input");
  frames_ = {static_cast<const char*>(data), bytes};
  is_mapped_ = true;
  return {};
}

void Table::Unmap() {
  if (std::exchange(is_mapped_, false)) munmap(const_cast<char*>(frames_.data()), frames_.size());
}

std::set<size_t> Table::missing() const {
  const std::scoped_lock lock(mutex_);
  return missing_;
}

void Table::Bind(duckdb_bind_info info) const {
  for (const Column& column : columns_)
    duckdb_bind_add_result_column(info, column.alone->schema().children[0]->name, column.type);
  if (numbered_) {
    duckdb_bind_add_result_column(info, std::string(kRowColumn).c_str(),
                                  LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_INTEGER)));
  }
  duckdb_bind_set_cardinality(info, rows_, /*is_exact=*/false);
}

void Table::Start(duckdb_init_info info) {
  auto cursor = std::make_unique<Cursor>();
  cursor->rest = frames_;
  const std::scoped_lock lock(mutex_);
  for (idx_t i = 0; i < duckdb_init_get_column_count(info); ++i) {
    const idx_t index = cursor->columns.emplace_back(duckdb_init_get_column_index(info, i));
    if (index >= columns_.size()) continue;
    const Column& column = columns_[index];
    if (!column.unreadable.ok()) {
      const std::string message =
          fmt::format("SQL cannot read the column `{}`: {}",
                      column.alone->schema().children[0]->name, column.unreadable.error().message);
      duckdb_init_set_error(info, message.c_str());
    } else if (column.child < 0) {
      missing_.insert(index);
      duckdb_init_set_error(info, "a column was not sent");
    }
  }
  duckdb_init_set_max_threads(info, kAnyThreads);
  duckdb_init_set_init_data(info, cursor.release(),
                            [](void* done) { delete static_cast<Cursor*>(done); });
}

Status Table::Scan(duckdb_function_info info, duckdb_data_chunk output) const {
  auto& cursor = *static_cast<Cursor*>(duckdb_function_get_init_data(info));
  std::unique_lock lock(cursor.mutex);
  if (cursor.rest.empty()) return {};
  HR_ASSIGN(const std::string_view bytes, TakeFrame(cursor.rest));
  const ArrowSchema schema{.format = "+s",
                           .n_children = std::ssize(filled_),
                           .children = const_cast<ArrowSchema**>(filled_.data())};
  HR_ASSIGN(const auto frame, FrameArray::Read(schema, bytes));
  const int64_t rows = frame->array().length;
  const int64_t first_row = std::exchange(cursor.next_row, cursor.next_row + rows);
  cursor.bytes_resident += bytes.size();
  if (is_mapped_ && cursor.bytes_resident > kResidentBytes) {
    cursor.bytes_resident = 0;
    madvise(const_cast<char*>(frames_.data()), frames_.size(), MADV_DONTNEED);
  }
  lock.unlock();

  for (idx_t i = 0; i < cursor.columns.size(); ++i) {
    duckdb_vector vector = duckdb_data_chunk_get_vector(output, i);
    const idx_t index = cursor.columns[i];
    if (index < columns_.size()) {
      const Column& column = columns_[index];
      HR_ASSIGN(const Chunk chunk, Convert(column, frame->array().children[column.child]));
      duckdb_vector_reference_vector(vector, duckdb_data_chunk_get_vector(chunk, 0));
    } else if (numbered_ && index == columns_.size()) {
      auto* numbers = static_cast<int32_t*>(duckdb_vector_get_data(vector));
      std::iota(numbers, numbers + rows, static_cast<int32_t>(first_row));
    }
  }
  duckdb_data_chunk_set_size(output, rows);
  return {};
}

// duckdb_arrow_scan is not used because in DuckDB 1.5 it ignores filters and confuses columns.
Status RegisterScan(duckdb_connection connection, Tables& tables) {
  const Owned<duckdb_table_function, duckdb_destroy_table_function> scan(
      duckdb_create_table_function());
  duckdb_table_function_set_name(scan, std::string(kScanFunction).c_str());
  duckdb_table_function_add_parameter(scan,
                                      LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_VARCHAR)));
  duckdb_table_function_set_extra_info(scan, &tables, nullptr);
  duckdb_table_function_supports_projection_pushdown(scan, true);
  duckdb_table_function_set_bind(scan, Bind);
  duckdb_table_function_set_init(scan, [](duckdb_init_info info) {
    static_cast<Table*>(duckdb_init_get_bind_data(info))->Start(info);
  });
  duckdb_table_function_set_function(scan, [](duckdb_function_info info, duckdb_data_chunk output) {
    const auto& table = *static_cast<const Table*>(duckdb_function_get_bind_data(info));
    if (const Status scanned = table.Scan(info, output); !scanned.ok())
      duckdb_function_set_error(info, scanned.error().message.c_str());
  });
  if (duckdb_register_table_function(connection, scan) == DuckDBSuccess) return {};
  return Failed("cannot register the scan of a query's inputs");
}

}  // namespace headrace::sql
