#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/json.h"

namespace headrace::sql {

/// Numbers the names that SQL cannot use: those that differ from an earlier one only in letter
/// case, are empty, or hold a NUL.
std::vector<std::string> DistinctNames(std::vector<std::string> names);

/// Gives fields names that SQL can use, and gives them their own back in a result. Schemas are as
/// SchemaToJson makes them.
class Names {
 public:
  void SetApart(Json& schema);
  /// Of the columns of one result, or the fields of one struct.
  std::vector<std::string> Restore(std::vector<std::string> names) const;
  void RestoreFields(Json& schema) const;

 private:
  std::set<std::string> own_;
  /// By the name that stands in for each.
  std::map<std::string, std::string> replaced_;
};

}  // namespace headrace::sql
