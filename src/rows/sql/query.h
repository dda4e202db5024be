#pragma once

#include <arrow/record_batch.h>

#include <mutex>

#include "rows/sql/analysis.h"
#include "rows/sql/query_text.h"
#include "rows/sql/session.h"
#include "rows/sql/side_table.h"

namespace headrace::sql {

struct QuerySetup {
  std::string script;
  /// Of the script's file if it has no line, and otherwise of the option that holds it.
  Place place;
  Limits limits{};
  /// For a query that is not row-wise, which has no time limit unless the user sets one.
  std::optional<std::chrono::milliseconds> set_timeout{};
  std::optional<bool> declared_rowwise{};
  std::vector<std::unique_ptr<SideTable>> inputs{};
  /// Made of a built-in step's expressions, in which `src` can only be a column.
  bool is_of_expressions = false;
};

/// The rows of each side input.
using SideRows = std::vector<std::shared_ptr<const SpooledTable>>;

/// A script over `src` that has been parsed. Thread-safe.
class Query {
 public:
  static Result<std::unique_ptr<Query>> Load(QuerySetup setup);

  /// Why it has to see all the rows together, as in "it has ...". Empty if it does not.
  const std::string& obstacle() const { return obstacle_; }
  /// A worker for rows. It must not outlive the query.
  std::unique_ptr<StepWorker> NewWorker();

  // For its workers:

  const std::vector<Statement>& statements() const { return statements_; }
  const Analysis& analysis() const { return analysis_; }
  /// Hosts are kept between passes over the input, since each takes a moment to start.
  Result<std::unique_ptr<Session>> TakeSession();
  void GiveBack(std::unique_ptr<Session> session);
  Result<SideRows> ReadInputs() const;
  Status LoadInputs(Session& session, const SideRows& rows, const Pulse& pulse) const;
  /// The error of `answer`, at its place in the script.
  Error Located(const Answer& answer, const Statement& statement, Error::Kind kind) const;

 private:
  explicit Query(QuerySetup setup)
      : setup_(std::move(setup)), statements_(SplitStatements(setup_.script)) {}
  Result<Json> Parse(Session& session, const Statement& statement) const;
  Status Analyse(Session& session);

  QuerySetup setup_;
  std::vector<Statement> statements_;
  Analysis analysis_;
  std::string obstacle_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> idle_;
};

/// Whether it is what is left when no record could be read, to which no query could be bound.
inline bool HasNothing(const Records& input) {
  return input.size() == 0 && input.rows->batch()->num_columns() == 0;
}

std::unique_ptr<StepWorker> NewRowWorker(Query& query);
std::unique_ptr<StepWorker> NewSetWorker(Query& query);

/// For a built-in step: a query that must be row-wise. `place` is that of the user's expression.
Result<std::unique_ptr<Query>> LoadExpressions(std::string select, const Place& place);
/// In brackets that a comment at its end cannot swallow.
inline std::string Bracketed(std::string_view expression) {
  return fmt::format("({}\n)", expression);
}

}  // namespace headrace::sql
