#include "rows/sql/names.h"

#include "core/text.h"

namespace headrace::sql {
namespace {

template <typename Rule>
void RenameAtEveryDepth(Json& node, const Rule& rule) {
  Json& children = node["children"];
  std::vector<std::string> names;
  for (const Json& child : children) names.push_back(child["name"]);
  names = rule(names);
  for (size_t i = 0; i < names.size(); ++i) {
    children[i]["name"] = names[i];
    RenameAtEveryDepth(children[i], rule);
  }
}

}  // namespace

std::vector<std::string> DistinctNames(std::vector<std::string> names,
                                       const std::set<std::string>& preferred) {
  std::set<std::string> written;
  for (const std::string& name : names) written.insert(Lowercase(name));
  std::set<std::string> taken;
  std::vector<std::reference_wrapper<std::string>> in_turn(names.begin(), names.end());
  std::ranges::stable_partition(in_turn,
                                [&](const std::string& name) { return preferred.contains(name); });
  for (std::string& name : in_turn) {
    const std::string stem = name.substr(0, name.find('\0'));
    if (!name.empty() && stem == name && taken.insert(Lowercase(name)).second) continue;
    int number = 0;
    do {
      name = fmt::format("{}_{}", stem, ++number);
    } while (!written.insert(Lowercase(name)).second);
  }
  return names;
}

Status Names::SetApart(Json& schema) {
  Status status;
  RenameAtEveryDepth(schema, [&](const std::vector<std::string>& names) {
    own_.insert(names.begin(), names.end());
    std::vector<std::string> distinct = InSql(names);
    for (size_t i = 0; i < names.size(); ++i) {
      if (distinct[i] == names[i]) continue;
      replaced_[distinct[i]] = names[i];
      if (names[i].empty() || !spelt_.contains(names[i])) continue;
      status =
          BadUsage("SQL ignores letter case, so it cannot tell `{}` from another field", names[i])
              .Hint("call it `{}`, or rename it in an earlier step", distinct[i]);
    }
    return distinct;
  });
  return status;
}

std::vector<std::string> Names::Restore(std::vector<std::string> names) const {
  for (std::string& name : names) {
    const auto found = replaced_.find(name);
    if (found != replaced_.end() && !own_.contains(name) &&
        std::ranges::count(names, found->second) == 0)
      name = found->second;
  }
  return names;
}

void Names::RestoreFields(Json& schema) const {
  RenameAtEveryDepth(schema, [&](const std::vector<std::string>& names) { return Restore(names); });
}

}  // namespace headrace::sql
