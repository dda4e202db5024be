#include "hosts/sql/database.h"

#include "hosts/confinement.h"
#include "hosts/sql/result_types.h"

namespace headrace::sql {
namespace {

/// DuckDB does not count all that it allocates.
constexpr double kCountedShareOfMemory = 0.7;

Json TextsOf(duckdb_result* result) {
  Json texts = Json::array();
  if (duckdb_column_type(result, 0) != DUCKDB_TYPE_VARCHAR) return texts;
  for (Chunk chunk; (chunk = Chunk(duckdb_fetch_chunk(*result))) != nullptr;) {
    duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, 0);
    auto* values = static_cast<duckdb_string_t*>(duckdb_vector_get_data(vector));
    for (idx_t row = 0; row < duckdb_data_chunk_get_size(chunk); ++row) {
      if (!duckdb_validity_row_is_valid(duckdb_vector_get_validity(vector), row)) continue;
      texts.push_back(
          std::string(duckdb_string_t_data(&values[row]), duckdb_string_t_length(values[row])));
    }
  }
  return texts;
}

}  // namespace

Status Database::Open(const Json& settings) {
  const std::string spill = settings.at("spill");
  const double memory = settings.at("memory_limit").get<double>() * kCountedShareOfMemory;
  // Threads start once the process is confined, since Landlock binds only those that start later.
  const std::vector<std::pair<const char*, std::string>> options{
      {"threads", "1"},
      {"memory_limit", fmt::format("{:.0f}B", memory)},
      {"temp_directory", spill},
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      {"allow_community_extensions", "false"},

  };
  Owned<duckdb_config, duckdb_destroy_config> config;
  duckdb_create_config(config.out());
  for (const auto& [name, value] : options) {
    if (duckdb_set_config(config, name, value.c_str()) != DuckDBSuccess)
      return Failed("DuckDB refused the setting {}={}", name, value);
  }
  char* failure = nullptr;
  if (duckdb_open_ext(nullptr, database_.out(), config, &failure) != DuckDBSuccess ||
      duckdb_connect(database_, connection_.out()) != DuckDBSuccess ||
      duckdb_connect(database_, converter_.out()) != DuckDBSuccess)
    return Failed("cannot start DuckDB: {}", TakeText(failure));
  HR_TRY(RegisterScan(connection_, tables_));
  // Only when it is set on an open database does this leave the spill folder open.
  HR_TRY(Run("SET enable_external_access = false"));

  HR_TRY(spill.empty() ? ConfineToComputation() : ConfineToFolder(spill));
  HR_TRY(
      Run(fmt::format("SET threads = {}; SET GLOBAL TimeZone = 'UTC'; "
                      "SET errors_as_json = true; SET lock_configuration = true",
                      settings.at("threads").get<int>())));
  duckdb_connection_get_arrow_options(converter_, arrow_options_.out());
  return {};
}

Json Database::Answer(const Json& requests, const Buffers& buffers, const File& attached) {
  Json answer;
  for (size_t i = 0; i < requests.size(); ++i) {
    Result<Json> done = Do(requests[i], buffers, attached);
    if (done.ok()) {
      answer = std::move(*done);
      continue;
    }
    result_ = {};
    std::set<size_t> missing;
    for (const auto& [name, table] : tables_) missing.merge(table->missing());
    return {{"error", done.error().message},
            {"request", i},
            {"missing", missing},
            {"spoiled", is_spoiled_}};
  }
  return answer;
}

Result<Json> Database::Do(const Json& request, const Buffers& buffers, const File& attached) {
  const std::string action = request.at("do");
  if (action == "fetch") return Fetch(*buffers.at(request.at("buffer")), request.at("enough"));
  // Whatever else is asked, the query in hand is over.
  result_ = {};
  if (action == "run") return Run(request.at("sql"));
  if (action == "prepare")
    return Prepare(request.at("sql"), request.value("keeps_null_type", false));

  if (action == "start") {
    duckdb_execute_prepared_streaming(prepared_, result_.out());
    HR_TRY(Check(result_.out()));
  } else if (action == "define") {
    prepared_ = {};
    has_null_type_ = has_null_type_ || HasNullType(request.at("schema"));
    tables_[request.at("table")] =
        std::make_unique<Table>(converter_, request.at("schema"), request.at("numbered"));
  } else if (action == "fill") {
    Table& table = *tables_.at(request.at("table"));
    const size_t bytes = request.at("bytes");
    if (request.contains("buffer")) {
      const char* frames = buffers.at(request["buffer"])->data();
      table.Fill(request.at("columns"), request.at("rows"), {frames, bytes});
    } else {
      HR_TRY(table.FillFromFile(request.at("columns"), request.at("rows"), attached, bytes));
    }
  }
  return Json::object();
}

Status Database::Check(duckdb_result* result) {
  const char* error = duckdb_result_error(result);
  if (error == nullptr) return {};
  const duckdb_error_type type = duckdb_result_error_type(result);
  is_spoiled_ = is_spoiled_ || type == DUCKDB_ERROR_FATAL || type == DUCKDB_ERROR_INTERNAL;
  return Failed("{}", error);
}

Result<Json> Database::Run(const std::string& sql) {
  QueryResult result;
  duckdb_query(connection_, sql.c_str(), result.out());
  HR_TRY(Check(result.out()));
  return Json{{"texts", TextsOf(result.out())}};
}

Result<Json> Database::Prepare(const std::string& sql, bool keeps_null_type) {
  // The parser makes several statements of a PIVOT.
  Owned<duckdb_extracted_statements, duckdb_destroy_extracted> statements;
  const idx_t count = duckdb_extract_statements(connection_, sql.c_str(), statements.out());
  if (count == 0) {
    const char* error = duckdb_extract_statements_error(statements);
    return Failed("{}", error == nullptr ? "there is no statement" : error);
  }
  for (idx_t i = 0; i < count; ++i) {
    prepared_ = {};
    if (duckdb_prepare_extracted_statement(connection_, statements, i, prepared_.out()) !=
        DuckDBSuccess)
      return Failed("{}", duckdb_prepare_error(prepared_));
    if (i + 1 == count) break;
    QueryResult result;
    duckdb_execute_prepared(prepared_, result.out());
    HR_TRY(Check(result.out()));
  }

  std::vector<std::string> names;
  std::vector<std::string> casts;
  std::vector<LogicalType> types;
  for (idx_t i = 0; i < duckdb_prepared_statement_column_count(prepared_); ++i) {
    names.push_back(TakeText(duckdb_prepared_statement_column_name(prepared_, i)));
    casts.push_back(StorableCast(
        types.emplace_back(duckdb_prepared_statement_column_logical_type(prepared_, i))));
  }
  Json answer{{"names", names}, {"casts", casts}};
  if (std::ranges::any_of(casts, [](const std::string& cast) { return !cast.empty(); }))
    return answer;

  std::vector<duckdb_logical_type> handles(types.begin(), types.end());
  std::vector<const char*> unnamed(types.size(), "");
  ArrowSchema schema{};
  HR_TRY(FromDuckDb(duckdb_to_arrow_schema(arrow_options_, handles.data(), unnamed.data(),
                                           types.size(), &schema)));
  Json& described = answer["schema"] = SchemaToJson(schema);
  schema.release(&schema);
  for (size_t i = 0; i < types.size(); ++i) MarkJson(types[i], described["children"][i]);
  if (keeps_null_type && has_null_type_) {
    // A result has INTEGER for the null type, and a subquery does not.
    const Result<Json> probe = Run(fmt::format(
        "SELECT typeof(r) FROM (SELECT 1) LEFT JOIN (FROM ({}) LIMIT 0) r ON true", sql));
    if (probe.ok()) MarkNulls(probe->at("texts").at(0).get<std::string>(), described);
  }
  result_schema_ = std::make_unique<SchemaTree>(described);
  return answer;
}

Result<Json> Database::Fetch(SharedBuffer& buffer, size_t enough) {
  HR_TRY(buffer.Refresh());
  size_t used = 0;
  bool has_more = true;
  while (used < enough) {
    const Chunk chunk(duckdb_fetch_chunk(result_));
    if (chunk == nullptr) {
      HR_TRY(Check(result_.out()));
      result_ = {};
      has_more = false;
      break;
    }
    ArrowArray array{};
    HR_TRY(FromDuckDb(duckdb_data_chunk_to_arrow(arrow_options_, chunk, &array)));
    const Status written =
        WriteFrame(result_schema_->schema(), array, 0, array.length, buffer, used);
    array.release(&array);
    HR_TRY(written);
  }
  return Json{{"bytes", used}, {"more", has_more}};
}

}  // namespace headrace::sql
