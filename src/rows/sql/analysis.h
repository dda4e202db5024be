#pragma once

// Proves that a query treats each row of `src` alone, from DuckDB's parse tree.

#include <map>
#include <set>
#include <string>

#include "core/json.h"

namespace headrace::sql {

inline constexpr std::string_view kSourceTable = "src";

class Analysis {
 public:
  Analysis() = default;
  /// `node` is a statement's, from json_serialize_sql.
  explicit Analysis(const Json& node);

  /// Why its result may depend on all the rows, as in "it has ...". Empty if the tree shows no
  /// reason, and then only an aggregate among `calls` can be one.
  const std::string& obstacle() const { return obstacle_; }
  /// Each function that is applied to the rows, as a call with null arguments.
  const std::set<std::string>& calls() const { return calls_; }
  /// Names, in lower case, that stand for a whole row unless a column has them.
  const std::set<std::string>& row_values() const { return row_values_; }
  /// Whether the rows pass through every SELECT, rather than only the outermost.
  bool passes_every_select() const { return selects_ == levels_; }

  /// Whether the result's only column called `name` is the column of `src` of that name, unchanged.
  bool PassesThrough(const std::string& name) const;

 private:
  void Count(const Json& tree);
  void FollowSelect(const Json& node);
  void FollowTable(const Json& table);
  void CheckExpressions(const Json& tree, bool in_subquery);
  void ReadSelectList(const Json& items);
  void Refuse(std::string_view obstacle);

  std::string obstacle_;
  std::set<std::string> calls_;
  std::set<std::string> row_values_;
  size_t selects_ = 0;
  size_t levels_ = 0;
  // Names are in lower case.
  std::multiset<std::string> references_;
  std::multimap<std::string, const Json*> definitions_;
  std::set<std::string> row_names_;
  std::set<std::string> bare_columns_;

  // Of the outermost SELECT:
  bool has_star_ = false;
  bool is_opaque_ = false;
  std::set<std::string> selected_;
  std::set<std::string> redefined_;
};

}  // namespace headrace::sql
