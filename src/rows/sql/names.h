#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/json.h"

namespace headrace::sql {

/// Numbers the names that SQL cannot use: those that differ from an earlier one only in letter
/// case, are empty, or hold a NUL.
/// One that is among `preferred` counts as the earliest.
std::vector<std::string> DistinctNames(std::vector<std::string> names,
                                       const std::set<std::string>& preferred = {});

/// Gives fields names that SQL can use, and gives them their own back in a result. Schemas are as
/// SchemaToJson makes them.
class Names {
 public:
  /// Of fields that differ in case, the one that the query spells keeps its name.
  void Prefer(std::set<std::string> spelt) { spelt_ = std::move(spelt); }
  std::vector<std::string> InSql(const std::vector<std::string>& names) const {
    return DistinctNames(names, spelt_);
  }
  /// Fails if the query spells a name that now means another field.
  Status SetApart(Json& schema);
  /// Of the columns of one result, or the fields of one struct.
  std::vector<std::string> Restore(std::vector<std::string> names) const;
  void RestoreFields(Json& schema) const;

 private:
  std::set<std::string> spelt_;
  std::set<std::string> own_;
  /// By the name that stands in for each.
  std::map<std::string, std::string> replaced_;
};

}  // namespace headrace::sql
