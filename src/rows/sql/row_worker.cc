// Runs a row-wise query on each batch.

#include <arrow/api.h>

#include <numeric>

#include "core/text.h"
#include "hosts/sql/requests.h"
#include "rows/sql/query.h"

namespace headrace::sql {
namespace {

/// The host is sent only the columns that the query reads, and gives back only those that it
/// computes, each with the number of its input row.
class RowWorker final : public StepWorker {
 public:
  explicit RowWorker(Query& query) : query_(query), statement_(query.statements().back()) {}
  RowWorker(const RowWorker&) = delete;
  RowWorker& operator=(const RowWorker&) = delete;
  ~RowWorker() override { query_.GiveBack(std::move(session_)); }

  Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
    if (HasNothing(input)) return {};
    const BatchPtr& batch = input.rows->batch();
    HR_ASSIGN(SideRows inputs, query_.ReadInputs());
    if (!input_schema_ || !input_schema_->Equals(*batch->schema()) || inputs != inputs_) {
      inputs_ = std::move(inputs);
      HR_TRY(Bind(batch->schema(), pulse));
    }
    arrow::RecordBatchVector parts;
    HR_TRY(RunOrHalve(*batch, 0, batch->num_rows(), parts, output, pulse));
    if (parts.empty()) return {};
    HR_ASSIGN(const BatchPtr computed, parts.size() == 1
                                           ? Result<BatchPtr>(parts[0])
                                           : FromArrow(arrow::ConcatenateRecordBatches(parts)));
    HR_ASSIGN(output.records, Assemble(*batch, computed, output.parents));
    return {};
  }

 private:
  Status Bind(const SchemaPtr& schema, const Pulse& pulse) {
    input_schema_ = nullptr;
    if (!session_ || !session_->is_alive()) {
      HR_ASSIGN(session_, query_.TakeSession());
    }
    const auto names_of = [&](const std::string& query,
                              bool numbered) -> Result<std::vector<std::string>> {
      HR_TRY(session_->Define(std::string(kSourceTable), *schema, numbered, pulse));
      HR_ASSIGN(Answer answer, session_->Bind(query, pulse));
      if (numbered) answer.position.reset();
      if (answer.error) return query_.Located(answer, statement_, Error::Kind::kUsage);
      return answer.json.at("names").get<std::vector<std::string>>();
    };
    HR_TRY(query_.LoadInputs(*session_, inputs_, pulse));
    HR_ASSIGN(names_, names_of(statement_.text, false));
    std::erase(names_, kRowColumn);
    const std::string numbered =
        WithRowNumbers(statement_.text, query_.analysis().passes_every_select());
    const auto all = names_of(numbered, true);
    std::vector<size_t> row_numbers;
    std::vector<size_t> others;
    for (size_t i = 0; all.ok() && i < all->size(); ++i)
      ((*all)[i].starts_with(kRowColumn) ? row_numbers : others).push_back(i);
    if (row_numbers.empty() || others.size() != names_.size() || UsesWholeRow(*schema)) {
      const Error lost = Failed("cannot follow each row through the query")
                             .Hint("set `rowwise: false`, which runs it on all the rows together");
      return query_.Located({.error = lost}, statement_, Error::Kind::kUsage);
    }
    HR_ASSIGN(
        const Answer prepared,
        session_->Prepare(numbered, all->size(), Plan(*schema, row_numbers[0], others), pulse));
    if (prepared.error) return query_.Located(prepared, statement_, Error::Kind::kUsage);
    sent_.clear();
    input_schema_ = schema;
    return {};
  }

  /// The row's number would become part of such a value.
  bool UsesWholeRow(const arrow::Schema& input) const {
    const std::vector<std::string> columns = input.field_names();
    return std::ranges::any_of(query_.analysis().row_values(), [&](const std::string& name) {
      return std::ranges::count(columns, name, Lowercase) == 0;
    });
  }

  /// Decides where each output column comes from, and returns those that the host has to give.
  std::vector<size_t> Plan(const arrow::Schema& input, size_t row_number,
                           const std::vector<size_t>& others) {
    const std::vector<std::string> in_sql = session_->names().InSql(input.field_names());
    std::vector<size_t> wanted{row_number};
    sources_.assign(names_.size(), -1);
    for (size_t i = 0; i < names_.size(); ++i) {
      const auto found = std::ranges::find(in_sql, names_[i]);
      if (found != in_sql.end() && std::ranges::count(names_, names_[i]) == 1 &&
          query_.analysis().PassesThrough(names_[i])) {
        sources_[i] = static_cast<int>(found - in_sql.begin());
      } else {
        wanted.push_back(others[i]);
      }
    }
    names_ = session_->names().Restore(DistinctNames(names_));
    for (size_t i = 0; i < names_.size(); ++i) {
      if (sources_[i] >= 0) names_[i] = input.field(sources_[i])->name();
    }
    return wanted;
  }

  /// Halves a range on which the query fails, until the rows at fault are alone.
  Status RunOrHalve(const arrow::RecordBatch& batch, int64_t first, int64_t count,
                    arrow::RecordBatchVector& parts, StepOutput& output, const Pulse& pulse) {
    HR_ASSIGN(Answer answer, Run(*batch.Slice(first, count), first, parts, output.parents, pulse));
    if (answer.error && count > 1) {
      HR_TRY(RunOrHalve(batch, first, count / 2, parts, output, pulse));
      return RunOrHalve(batch, first + (count / 2), count - (count / 2), parts, output, pulse);
    }
    output.done = first + count;
    if (!answer.error) return {};
    answer.position.reset();
    const Error error = query_.Located(answer, statement_, Error::Kind::kFailed);
    if (count == 0) return error;
    output.failures.push_back({static_cast<uint32_t>(first), error});
    return pulse();
  }

  Result<Answer> Run(const arrow::RecordBatch& rows, int64_t first, arrow::RecordBatchVector& parts,
                     std::vector<uint32_t>& parents, const Pulse& pulse) {
    if (!session_->is_alive()) HR_TRY(Bind(rows.schema(), pulse));
    HR_ASSIGN(const Json fill, session_->FillRequest(std::string(kSourceTable), rows, sent_));
    arrow::RecordBatchVector fetched(1);
    HR_ASSIGN(Answer answer,
              session_->Fetch(Json::array({fill, {{"do", "start"}}}), fetched.back(), pulse));
    while (!answer.error && answer.json.value("more", false)) {
      HR_ASSIGN(answer, session_->Fetch(Json::array(), fetched.emplace_back(), pulse));
    }
    if (const auto missing = answer.json.value("missing", std::vector<int>()); !missing.empty()) {
      sent_.insert(sent_.end(), missing.begin(), missing.end());
      return Run(rows, first, parts, parents, pulse);
    }
    if (answer.error) return answer;
    for (BatchPtr& part : fetched) {
      if (part->column(0)->type_id() != arrow::Type::INT32)
        return Failed("the query has changed `{}`", kRowColumn);
      for (const uint32_t number :
           std::span(part->column_data(0)->GetValues<uint32_t>(1), part->num_rows())) {
        if (number >= rows.num_rows()) return Failed("the query has changed `{}`", kRowColumn);
        parents.push_back(first + number);
      }
      parts.push_back(std::move(part));
    }
    return answer;
  }

  Result<Records> Assemble(const arrow::RecordBatch& input, BatchPtr computed,
                           std::vector<uint32_t>& parents) const {
    // Joins give rows in any order.
    if (!std::ranges::is_sorted(parents)) {
      std::vector<uint32_t> order(parents.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](uint32_t row) { return parents[row]; });
      std::ranges::sort(parents);
      HR_ASSIGN(const Records sorted, Subset(ToRecords(computed), order));
      computed = sorted.rows->batch();
    }
    std::vector<int> passed = sources_;
    std::erase(passed, -1);
    HR_ASSIGN(const BatchPtr chosen, FromArrow(input.SelectColumns(passed)));
    HR_ASSIGN(const Records kept, Subset(ToRecords(chosen), parents));
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    int next_kept = 0;
    int next_computed = 1;
    for (size_t i = 0; i < names_.size(); ++i) {
      columns.push_back(sources_[i] >= 0 ? kept.rows->batch()->column(next_kept++)
                                         : computed->column(next_computed++));
      fields.push_back(arrow::field(names_[i], columns.back()->type()));
    }
    return ToRecords(arrow::RecordBatch::Make(arrow::schema(std::move(fields)), std::ssize(parents),
                                              std::move(columns)));
  }

  Query& query_;
  const Statement& statement_;
  std::unique_ptr<Session> session_;
  SideRows inputs_;

  // For the schema in hand:
  SchemaPtr input_schema_;
  std::vector<std::string> names_;
  /// For each output column, the input column that it is, or -1.
  std::vector<int> sources_;
  std::vector<int> sent_;
};

}  // namespace

std::unique_ptr<StepWorker> NewRowWorker(Query& query) {
  return std::make_unique<RowWorker>(query);
}

}  // namespace headrace::sql
