#include "rows/sql/session.h"

#include <arrow/api.h>
#include <arrow/array/concatenate.h>
#include <arrow/c/bridge.h>
#include <arrow/util/thread_pool.h>

#include <cstdlib>
#include <numeric>

#include "core/limits.h"
#include "core/temporary_folder.h"
#include "core/text.h"
#include "hosts/protocol.h"
#include "hosts/sql/quoting.h"
#include "hosts/sql/requests.h"
#include "rows/formats/conform.h"
#include "steps/host_watch.h"

namespace headrace::sql {
namespace {

Status WriteFrames(const arrow::RecordBatch& batch, SharedBuffer& buffer, size_t& used) {
  ArrowSchema schema{};
  ArrowArray array{};
  HR_TRY(FromArrow(arrow::ExportRecordBatch(batch, &array, &schema)));
  Status written;
  for (int64_t row = 0; row < batch.num_rows() && written.ok(); row += kFrameRows) {
    written =
        WriteFrame(schema, array, row, std::min(kFrameRows, batch.num_rows() - row), buffer, used);
  }
  array.release(&array);
  schema.release(&schema);
  return written;
}

/// Arrow's C interface cuts a name at a NUL.
void CopyNames(const arrow::FieldVector& fields, Json& node) {
  for (size_t i = 0; i < fields.size(); ++i) {
    node["children"][i]["name"] = fields[i]->name();
    CopyNames(fields[i]->type()->fields(), node["children"][i]);
  }
}

void ReadError(const std::string& text, Answer& answer) {
  const Json details =
      Json::parse(text.substr(std::min(text.find('{'), text.size())), nullptr, false);
  std::string message = details.is_object() ? details.value("exception_message", text) : text;
  if (details.is_object()) answer.position = ParseCount(details.value("position", ""));
  const size_t line_end = std::min(message.find('\n'), message.size());
  std::string hint(Trim(std::string_view(message).substr(line_end)));
  hint.resize(std::min(hint.find("\n\n"), hint.size()));
  if (details.is_object() && details.value("exception_type", "") == "Out of Memory")
    hint = "raise the step's `memory_limit`";
  answer.error = Failed("{}", message.substr(0, line_end)).Hint("{}", hint);
}

}  // namespace

Status SpooledTable::Append(const arrow::RecordBatch& batch) {
  if (!schema_) {
    schema_ = batch.schema();
    HR_ASSIGN(file_, File::Temporary());
  }
  if (!schema_->Equals(*batch.schema()))
    return Failed("the columns of a query's input changed during the run");
  HR_ASSIGN(const auto buffer, SharedBuffer::Acquire());
  size_t used = 0;
  HR_TRY(WriteFrames(batch, *buffer, used));
  bytes_ += used;
  rows_ += batch.num_rows();
  return file_.Write({buffer->data(), used});
}

Json SpooledTable::FillRequest(const std::string& table) const {
  std::vector<int> columns(schema_->num_fields());
  std::iota(columns.begin(), columns.end(), 0);
  return {
      {"do", "fill"}, {"table", table}, {"columns", columns}, {"rows", rows_}, {"bytes", bytes_}};
}

Result<std::unique_ptr<Session>> Session::Start(const Limits& limits) {
  std::unique_ptr<Session> session(new Session(limits));
  if (limits.is_large) {
    HR_ASSIGN(session->spill_, MakeTemporaryFolder("sql"));
  }
  HR_ASSIGN(session->input_, SharedBuffer::Acquire());
  HR_ASSIGN(session->output_, SharedBuffer::Acquire());
  HR_ASSIGN(session->host_, HostProcess::Start(HostProgram::Installed("headrace-sql")));
  const Json settings{{"memory_limit", limits.memory},
                      {"threads", limits.is_large ? arrow::GetCpuThreadPoolCapacity() : 1},
                      {"spill", session->spill_}};
  // If the host has died already, Await says how.
  std::ignore = protocol::Send(session->host_->socket(), protocol::Type::kLoad, Dump(settings));
  HR_ASSIGN(const Answer started, session->Await(Limits().timeout, [] { return Status(); }));
  if (started.error) return *started.error;
  HR_TRY(session->host_->Share(*session->input_));
  HR_TRY(session->host_->Share(*session->output_));
  return session;
}

Session::~Session() {
  host_.reset();
  std::error_code ignored;
  if (!spill_.empty()) fs::remove_all(spill_, ignored);
}

Result<Answer> Session::Await(std::chrono::milliseconds timeout, const Pulse& pulse) {
  const HostWatch watch{timeout, "timeout", limits_.memory};
  const Result<HostReply> reply = AwaitHost(host_, watch, pulse);
  if (!reply.ok()) host_.reset();
  HR_TRY(reply);
  if (reply->kind != HostReply::Kind::kAnswered)
    return Answer{Json::object(), ExplainSilence(*reply, watch, "in a query")};
  Answer answer{Json::parse(reply->text, nullptr, false)};
  if (!answer.json.is_object()) return Failed("the SQL host sent a damaged answer");
  if (answer.json.contains("error")) ReadError(answer.json["error"], answer);
  if (answer.json.value("spoiled", false)) host_.reset();
  return answer;
}

Result<Answer> Session::Call(const Json& requests, const Pulse& pulse, const File* attached) {
  if (!host_) return Failed("the SQL host has stopped");
  std::ignore = protocol::Send(host_->socket(), protocol::Type::kCall, Dump(requests),
                               attached == nullptr ? -1 : attached->fd());
  // The user's limit is for the query, and not for getting it ready.
  const Json& action = requests.back().at("do");
  const bool is_query =
      action == "fetch" || (action == "run" && limits_.is_large && requests.size() == 1);
  return Await(is_query ? limits_.timeout : std::max(limits_.timeout, Limits().timeout), pulse);
}

Result<Answer> Session::Run(const std::string& sql, const Pulse& pulse) {
  return Call(Json::array({{{"do", "run"}, {"sql", sql}}}), pulse);
}

Status Session::Define(const std::string& table, const arrow::Schema& schema, bool numbered,
                       const Pulse& pulse) {
  ArrowSchema exported{};
  HR_TRY(FromArrow(arrow::ExportSchema(schema, &exported)));
  Json described = SchemaToJson(exported);
  exported.release(&exported);
  CopyNames(schema.fields(), described);
  HR_TRY(names_.SetApart(described));
  // A table needs a column.
  const Json define{{"do", "define"},
                    {"table", table},
                    {"schema", described},
                    {"numbered", numbered || schema.num_fields() == 0}};
  const std::string view = fmt::format("CREATE OR REPLACE TEMP VIEW {} AS FROM {}({})",
                                       QuoteName(table), kScanFunction, QuoteText(table));
  HR_ASSIGN(const Answer answer,
            Call(Json::array({define, {{"do", "run"}, {"sql", view}}}), pulse));
  return answer.error ? *answer.error : Status();
}

Status Session::Load(const std::string& table, const SpooledTable& rows, const Pulse& pulse) {
  HR_ASSIGN(const Answer answer, Call(Json::array({rows.FillRequest(table)}), pulse, &rows.file()));
  return answer.error ? *answer.error : Status();
}

Result<Json> Session::FillRequest(const std::string& table, const arrow::RecordBatch& batch,
                                  const std::vector<int>& columns) {
  HR_ASSIGN(const BatchPtr chosen, FromArrow(batch.SelectColumns(columns)));
  size_t used = 0;
  HR_TRY(WriteFrames(*chosen, *input_, used));
  return Json{{"do", "fill"},       {"table", table},
              {"columns", columns}, {"rows", batch.num_rows()},
              {"bytes", used},      {"buffer", input_->id()}};
}

Result<Answer> Session::Bind(const std::string& query, const Pulse& pulse) {
  return Call(Json::array({{{"do", "prepare"}, {"sql", query}}}), pulse);
}

Result<Answer> Session::Prepare(const std::string& query, size_t width,
                                const std::vector<size_t>& wanted, const Pulse& pulse) {
  std::vector<std::string> all;
  all.reserve(width);
  for (size_t i = 0; i < width; ++i) all.push_back(fmt::format("c{}", i));
  std::vector<std::string> chosen;
  chosen.reserve(wanted.size());
  for (const size_t i : wanted) chosen.push_back(all[i]);
  const auto bind = [&] {
    const std::string sql =
        fmt::format("SELECT {} FROM ({}\n) result({})", Join(chosen, ", "), query, Join(all, ", "));
    return Call(Json::array({{{"do", "prepare"}, {"sql", sql}, {"keeps_null_type", true}}}), pulse);
  };
  HR_ASSIGN(Answer answer, bind());
  if (!answer.error && !answer.json.contains("schema")) {
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (const std::string type = answer.json["casts"][i]; !type.empty())
        chosen[i] = fmt::format("CAST({} AS {})", chosen[i], type);
    }
    HR_ASSIGN(answer, bind());
  }
  answer.position.reset();
  if (answer.error) return answer;
  Json& described = answer.json.at("schema");
  for (size_t i = 0; i < chosen.size(); ++i) described["children"][i]["name"] = all[wanted[i]];
  frame_schema_ = std::make_unique<SchemaTree>(described);
  names_.RestoreFields(described);
  const SchemaTree released(described);
  HR_ASSIGN(given_schema_,
            FromArrow(arrow::ImportSchema(const_cast<ArrowSchema*>(&released.schema()))));
  HR_ASSIGN(plain_schema_, PlainSchema(*given_schema_));
  return answer;
}

Result<Answer> Session::Fetch(Json requests, BatchPtr& rows, const Pulse& pulse) {
  requests.push_back({{"do", "fetch"}, {"buffer", output_->id()}, {"enough", kBatchBytes}});
  HR_ASSIGN(Answer answer, Call(requests, pulse));
  if (answer.error) return answer;
  HR_ASSIGN(const size_t capacity, output_->Refresh());
  std::string_view frames(output_->data(),
                          std::min(capacity, answer.json.value("bytes", size_t{0})));
  std::vector<std::unique_ptr<FrameArray>> owners;
  std::vector<arrow::ArrayVector> columns(given_schema_->num_fields());
  do {
    HR_ASSIGN(const std::string_view frame,
              frames.empty() ? Result<std::string_view>(frames) : TakeFrame(frames));
    HR_ASSIGN(owners.emplace_back(), FrameArray::Read(frame_schema_->schema(), frame));
    ArrowArray array = owners.back()->array();
    HR_ASSIGN(const BatchPtr part, FromArrow(arrow::ImportRecordBatch(&array, given_schema_)));
    HR_TRY(FromArrow(part->ValidateFull()));
    for (size_t i = 0; i < columns.size(); ++i)
      columns[i].push_back(part->column(static_cast<int>(i)));
  } while (!frames.empty());
  // Joining them also copies them out of the buffer, which the next call overwrites.
  arrow::ArrayVector joined;
  for (const arrow::ArrayVector& parts : columns) {
    HR_ASSIGN(joined.emplace_back(), FromArrow(arrow::Concatenate(parts)));
  }
  HR_ASSIGN(rows, Conform(arrow::RecordBatch::Make(given_schema_, joined.front()->length(), joined),
                          plain_schema_));
  return answer;
}

}  // namespace headrace::sql
