#include "rows/sql/analysis.h"

#include "core/text.h"
#include "hosts/sql/quoting.h"

namespace headrace::sql {
namespace {

std::string TextAt(const Json& node, const char* key) {
  const auto found = node.find(key);
  return found != node.end() && found->is_string() ? found->get<std::string>() : "";
}

bool IsOneOf(const std::string& text, std::string_view choices) {
  return std::ranges::count(Split(choices, '|'), text) > 0;
}

}  // namespace

Analysis::Analysis(const Json& node) {
  Count(node);
  FollowSelect(node);
  for (const std::string& name : row_names_) {
    if (bare_columns_.contains(name)) row_values_.insert(name);
  }
  if (levels_ > 1 && !passes_every_select()) Refuse("subqueries at several levels");
  is_opaque_ = levels_ > 1 || !obstacle_.empty() || !node.contains("select_list");
  if (!is_opaque_) ReadSelectList(node["select_list"]);
  definitions_.clear();
}

void Analysis::Refuse(std::string_view obstacle) {
  if (obstacle_.empty()) obstacle_ = obstacle;
}

void Analysis::Count(const Json& tree) {
  if (!tree.is_structured()) return;
  const std::string type = TextAt(tree, "type");
  if (type == "SELECT_NODE") ++selects_;
  if (type == "BASE_TABLE") references_.insert(Lowercase(TextAt(tree, "table_name")));
  if (type == "SHOW_REF" ||
      (type == "TABLE_FUNCTION" && !IsOneOf(TextAt(tree.at("function"), "function_name"),
                                            "unnest|range|generate_series|json_each|json_tree"))) {
    Refuse("a table function");
  }
  if (tree.contains("cte_map") && tree["cte_map"].contains("map")) {
    for (const Json& entry : tree["cte_map"]["map"])
      definitions_.emplace(Lowercase(TextAt(entry, "key")), &entry.at("value"));
  }
  for (const Json& child : tree) Count(child);
}

void Analysis::FollowSelect(const Json& node) {
  ++levels_;
  if (TextAt(node, "type") != "SELECT_NODE") {
    Refuse("UNION, EXCEPT, INTERSECT or recursion");
    return;
  }
  if (node.contains("group_sets") || node.contains("group_expressions") ||
      node.contains("having") || TextAt(node, "aggregate_handling") != "STANDARD_HANDLING") {
    Refuse("GROUP BY");
  }
  if (node.contains("modifiers")) Refuse("DISTINCT, ORDER BY or LIMIT");
  if (node.contains("qualify") || node.contains("sample")) Refuse("QUALIFY or a sample");
  for (const Json& item : node.at("select_list")) {
    const bool is_plain_star = TextAt(item, "class") == "STAR" && !item.value("columns", false);
    CheckExpressions(is_plain_star ? item.value("replace_list", Json()) : item, false);
  }
  CheckExpressions(node.value("where_clause", Json()), false);
  FollowTable(node.at("from_table"));
}

void Analysis::FollowTable(const Json& table) {
  const std::string type = TextAt(table, "type");
  if (table.contains("sample") || table.contains("column_name_alias"))
    Refuse("a sample or a list of column names");
  const std::string name = Lowercase(TextAt(table, "table_name"));
  const std::string own_name = type == "SUBQUERY" ? "unnamed_subquery" : name;
  row_names_.insert(table.contains("alias") ? Lowercase(TextAt(table, "alias")) : own_name);
  if (type == "JOIN") {
    if (!IsOneOf(TextAt(table, "join_type"), "INNER|LEFT|SEMI|ANTI") ||
        TextAt(table, "ref_type") == "POSITIONAL")
      Refuse("a right, full or positional join");
    CheckExpressions(table.value("condition", Json()), false);
    CheckExpressions(table.at("right"), true);
    FollowTable(table.at("left"));
  } else if (type == "SUBQUERY") {
    FollowSelect(table.at("subquery").at("node"));
  } else if (type != "BASE_TABLE" || definitions_.count(name) != (name == kSourceTable ? 0 : 1)) {
    Refuse("something other than `src` first in FROM");
  } else if (references_.count(name) > 1) {
    Refuse(fmt::format("`{}` more than once", name));
  } else if (name != kSourceTable) {
    const Json& definition = *definitions_.find(name)->second;
    if (definition.contains("aliases")) Refuse("a list of column names");
    FollowSelect(definition.at("query").at("node"));
  }
}

void Analysis::CheckExpressions(const Json& tree, bool in_subquery) {
  if (!tree.is_structured()) return;
  const std::string kind = TextAt(tree, "class");
  if (kind == "COLUMN_REF") {
    const auto names = tree.at("column_names").get<std::vector<std::string>>();
    if (names.size() == 1 || IsOneOf(Lowercase(names[0]), "main|temp"))
      bare_columns_.insert(Lowercase(names.back()));
  }

  if (!in_subquery) {
    if (kind == "WINDOW") Refuse("a window function");
    if (kind == "STAR" || kind == "POSITIONAL_REFERENCE")
      Refuse("COLUMNS, a position, or * within an expression");
    if (kind == "FUNCTION" && !tree.value("is_operator", false)) {
      const std::vector<std::string_view> nulls(tree.value("children", Json::array()).size(),
                                                "NULL");
      calls_.insert(
          fmt::format("{}({})", QuoteName(TextAt(tree, "function_name")), Join(nulls, ", ")));
    }
  }
  for (const auto& [key, child] : tree.items())
    CheckExpressions(child, in_subquery || key == "subquery");
}

void Analysis::ReadSelectList(const Json& items) {
  // Unnesting a struct makes columns of any name.
  is_opaque_ = std::ranges::any_of(calls_, [](const std::string& call) {
    return call.starts_with("\"unnest\"") || call.starts_with("\"unlist\"");
  });
  for (const Json& item : items) {
    if (item.contains("alias")) {
      redefined_.insert(Lowercase(TextAt(item, "alias")));
    } else if (TextAt(item, "class") == "STAR") {
      const bool is_ours = !item.contains("relation_name") ||
                           row_names_.contains(Lowercase(TextAt(item, "relation_name")));
      is_opaque_ =
          is_opaque_ || item.contains("rename_list") || item.contains("qualified_exclude_list");
      if (!is_ours) continue;
      has_star_ = true;
      for (const Json& name : item.value("exclude_list", Json::array()))
        redefined_.insert(Lowercase(name.get<std::string>()));
      for (const Json& entry : item.value("replace_list", Json::array()))
        redefined_.insert(Lowercase(TextAt(entry, "key")));
    } else if (TextAt(item, "class") == "COLUMN_REF") {
      const auto names = item.at("column_names").get<std::vector<std::string>>();
      if (names.size() == 1 || (names.size() == 2 && row_names_.contains(Lowercase(names[0]))))
        selected_.insert(Lowercase(names.back()));
    }
  }
}

bool Analysis::PassesThrough(const std::string& name) const {
  const std::string lower = Lowercase(name);
  return !is_opaque_ && !redefined_.contains(lower) && (has_star_ || selected_.contains(lower));
}

}  // namespace headrace::sql
