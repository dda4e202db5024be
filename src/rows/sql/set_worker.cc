// Runs a query once, on all the rows.

#include <arrow/api.h>

#include <numeric>

#include "hosts/sql/requests.h"
#include "rows/sql/query.h"

namespace headrace::sql {
namespace {

class SetWorker final : public StepWorker {
 public:
  explicit SetWorker(Query& query) : query_(query), last_(query.statements().back()) {}

  Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
    if (HasNothing(input)) return {};
    const bool is_first = !rows_.schema();
    HR_TRY(rows_.Append(*input.rows->batch()));
    output.done = input.size();
    if (!is_first) return {};
    HR_TRY(Connect(pulse));
    // A mistake should not wait for all the input. A script can only be checked by running it.
    const std::vector<std::string> words = NamesIn(last_.text);
    const bool needs_data =
        query_.statements().size() > 1 || std::ranges::count(words, "pivot") > 0;
    return needs_data ? Status() : BindLast(pulse).status();
  }

  Result<std::optional<Records>> Drain(const Pulse& pulse) override {
    // Another lane may ask before the run has stopped, and must report the same cause.
    HR_TRY(failure_);
    Result<std::optional<Records>> next = NextRows(pulse);
    failure_ = next.status();
    return next;
  }

 private:
  Result<std::optional<Records>> NextRows(const Pulse& pulse) {
    if (!has_more_) return std::nullopt;
    Json requests = Json::array();
    if (!std::exchange(has_started_, true)) {
      const bool has_columns = rows_.schema() != nullptr;
      const Status prepared = Prepare(pulse);
      // Of no records at all, no column is known.
      if (!prepared.ok() && !has_columns && prepared.error().kind == Error::Kind::kUsage)
        return std::nullopt;
      HR_TRY(prepared);
      requests.push_back({{"do", "start"}});
    }
    BatchPtr rows;
    HR_ASSIGN(Answer answer, session_->Fetch(requests, rows, pulse));
    answer.position.reset();
    if (answer.error) return query_.Located(answer, last_, Error::Kind::kFailed);
    has_more_ = answer.json.value("more", false);
    if (!has_more_) session_.reset();
    HR_ASSIGN(rows, FromArrow(rows->RenameColumns(names_)));
    if (const int filler = rows->schema()->GetFieldIndex(kRowColumn);
        filler >= 0 && rows_.schema()->num_fields() == 0) {
      HR_ASSIGN(rows, FromArrow(rows->RemoveColumn(filler)));
    }
    return std::optional(ToRecords(std::move(rows)));
  }

  Status Connect(const Pulse& pulse) {
    HR_ASSIGN(session_, query_.TakeSession());
    HR_ASSIGN(const SideRows inputs, query_.ReadInputs());
    HR_TRY(query_.LoadInputs(*session_, inputs, pulse));
    return session_->Define(std::string(kSourceTable), *rows_.schema(), /*numbered=*/false, pulse);
  }

  Result<std::vector<std::string>> BindLast(const Pulse& pulse) {
    HR_ASSIGN(const Answer answer, session_->Bind(last_.text, pulse));
    if (answer.error) return query_.Located(answer, last_, Error::Kind::kUsage);
    return answer.json.at("names").get<std::vector<std::string>>();
  }

  Status Prepare(const Pulse& pulse) {
    if (!rows_.schema()) {
      HR_ASSIGN(const BatchPtr none, EmptyBatch(arrow::schema(arrow::FieldVector())));
      HR_TRY(rows_.Append(*none));
      HR_TRY(Connect(pulse));
    }
    HR_TRY(session_->Load(std::string(kSourceTable), rows_, pulse));
    for (const Statement& statement :
         std::span(query_.statements()).first(query_.statements().size() - 1)) {
      HR_ASSIGN(const Answer answer, session_->Run(statement.text, pulse));
      if (answer.error) return query_.Located(answer, statement, Error::Kind::kUsage);
    }
    HR_ASSIGN(names_, BindLast(pulse));
    names_ = session_->names().Restore(DistinctNames(names_));
    std::vector<size_t> all(names_.size());
    std::iota(all.begin(), all.end(), 0);
    HR_ASSIGN(Answer prepared, session_->Prepare(last_.text, all.size(), all, pulse));
    if (!prepared.error) return {};
    prepared.error->hint = "the last statement must be a query";
    return query_.Located(prepared, last_, Error::Kind::kUsage);
  }

  Query& query_;
  const Statement& last_;
  SpooledTable rows_;
  std::unique_ptr<Session> session_;
  std::vector<std::string> names_;
  bool has_started_ = false;
  bool has_more_ = true;
  Status failure_;
};

}  // namespace

std::unique_ptr<StepWorker> NewSetWorker(Query& query) {
  return std::make_unique<SetWorker>(query);
}

}  // namespace headrace::sql
