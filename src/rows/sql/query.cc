#include "rows/sql/query.h"

#include "core/text.h"
#include "hosts/sql/quoting.h"

namespace headrace::sql {
namespace {

Status NoPulse() { return {}; }

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

Result<std::unique_ptr<Query>> Query::Load(QuerySetup setup) {
  std::unique_ptr<Query> query(new Query(std::move(setup)));
  if (query->statements_.empty()) return BadUsage("there is no query").At(query->setup_.place);
  HR_ASSIGN(std::unique_ptr<Session> session,
            Session::Start({.memory = query->setup_.limits.memory}));
  HR_TRY(query->Analyse(*session));
  Limits& limits = query->setup_.limits;
  limits.is_large = !query->obstacle_.empty();
  if (limits.is_large) limits.timeout = query->setup_.set_timeout.value_or(std::chrono::years(1));
  if (!limits.is_large && limits.timeout == Limits().timeout) query->GiveBack(std::move(session));
  return query;
}

/// Null for a valid statement that is no plain query.
Result<Json> Query::Parse(Session& session, const Statement& statement) const {
  HR_ASSIGN(const Answer answer,
            session.Run(
                fmt::format("SELECT json_serialize_sql({}, skip_null := true, skip_empty := true)",
                            QuoteText(statement.text)),
                NoPulse));
  if (answer.error) return Located({.error = answer.error}, statement, Error::Kind::kUsage);
  Json tree = Json::parse(answer.json.at("texts").at(0).get<std::string>());
  if (!tree.value("error", false)) return std::move(tree.at("statements").at(0).at("node"));
  if (tree.value("error_type", "") != "parser") return Json();
  std::optional<size_t> position = ParseCount(tree.value("position", ""));
  // The parser counts characters, and the binder bytes.
  for (size_t i = 0; position && i <= *position && i < statement.text.size(); ++i)
    *position += StartsCharacter(statement.text[i]) ? 0 : 1;
  return Located({.error = Failed("{}", tree.value("error_message", "")), .position = position},
                 statement, Error::Kind::kUsage);
}

Status Query::Analyse(Session& session) {
  Json tree;
  for (const Statement& statement : statements_) {
    HR_ASSIGN(tree, Parse(session, statement));
  }
  const bool is_plain = statements_.size() == 1 && !tree.is_null();
  if (is_plain) analysis_ = Analysis(tree);
  obstacle_ = is_plain ? analysis_.obstacle() : "several statements, or a PIVOT";
  // Macros can hide aggregates, so only DuckDB can tell.
  for (auto call = analysis_.calls().begin(); call != analysis_.calls().end() && obstacle_.empty();
       ++call) {
    HR_ASSIGN(const Answer answer, session.Bind("SELECT 1 WHERE " + *call, NoPulse));
    const std::string refusal = answer.error ? answer.error->message : "";
    if (refusal.find("contain aggregates") != std::string::npos ||
        refusal.find("contain window") != std::string::npos)
      obstacle_ = "an aggregate";
  }
  if (obstacle_.empty() && !analysis_.row_values().empty() && !setup_.is_of_expressions)
    obstacle_ = "a whole row as a value";
  if (setup_.declared_rowwise == false) obstacle_ = "`rowwise: false`";
  if (setup_.declared_rowwise != true || obstacle_.empty()) return {};
  if (!is_plain || obstacle_ == "GROUP BY" || obstacle_ == "an aggregate")
    return BadUsage("the query cannot be `rowwise`: it has {}", obstacle_).At(setup_.place);
  obstacle_.clear();
  return {};
}

std::unique_ptr<StepWorker> Query::NewWorker() {
  return obstacle_.empty() ? NewRowWorker(*this) : NewSetWorker(*this);
}

Result<std::unique_ptr<Session>> Query::TakeSession() {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    std::unique_ptr<Session> session = std::move(idle_.back());
    idle_.pop_back();
    return session;
  }
  return Session::Start(setup_.limits);
}

void Query::GiveBack(std::unique_ptr<Session> session) {
  const std::scoped_lock lock(mutex_);
  if (session && session->is_alive()) idle_.push_back(std::move(session));
}

Result<SideRows> Query::ReadInputs() const {
  SideRows rows;
  for (const auto& input : setup_.inputs) {
    HR_ASSIGN(rows.emplace_back(), input->Rows());
  }
  return rows;
}

Status Query::LoadInputs(Session& session, const SideRows& rows, const Pulse& pulse) const {
  std::set<std::string> spelt;
  for (const Statement& statement : statements_)
    std::ranges::move(SpeltNamesIn(statement.text), std::inserter(spelt, spelt.end()));
  session.names().Prefer(std::move(spelt));
  for (size_t i = 0; i < rows.size(); ++i) {
    HR_TRY(session.Define(setup_.inputs[i]->name(), *rows[i]->schema(), /*numbered=*/false, pulse));
    HR_TRY(session.Load(setup_.inputs[i]->name(), *rows[i], pulse));
  }
  return {};
}

Error Query::Located(const Answer& answer, const Statement& statement, Error::Kind kind) const {
  Error error = *answer.error;
  error.kind = kind;
  error.place = setup_.place;
  if (error.place.line == 0 && error.place.path.ends_with(".sql") &&
      (answer.position || statements_.size() > 1)) {
    const size_t within =
        std::max(answer.position.value_or(0), statement.growth) - statement.growth;
    const std::string_view before =
        std::string_view(setup_.script).substr(0, statement.offset + within);
    error.place.line = static_cast<int>(std::ranges::count(before, '\n')) + 1;
    error.place.column = static_cast<int>(std::ranges::count_if(
                             before.substr(before.rfind('\n') + 1), StartsCharacter)) +
                         1;
  }
  return error;
}

Result<std::unique_ptr<Query>> LoadExpressions(std::string select, const Place& place) {
  HR_ASSIGN(auto query,
            Query::Load({.script = std::move(select), .place = place, .is_of_expressions = true}));
  if (query->obstacle().empty()) return query;
  return BadUsage("an expression here sees one row at a time, so it cannot have {}",
                  query->obstacle())
      .At(place)
      .Hint("use a `sql` step");
}

}  // namespace headrace::sql
