#include "authoring/columns.h"

#include <yaml-cpp/yaml.h>

#include <map>

#include "authoring/json_text.h"
#include "core/rows_module.h"

namespace headrace::authoring {
namespace {

/// A list or an object is a column too, so that one which becomes a plain value has changed type.
void AddColumns(const YAML::Node& fields, const std::string& prefix,
                std::vector<ColumnType>& columns) {
  for (const auto& field : fields) {
    const std::string name = prefix + field.first.Scalar();
    const YAML::Node& type = field.second;
    if (type.IsMap()) {
      columns.push_back({name, "object"});
      AddColumns(type, name + ".", columns);
    } else if (type.IsSequence()) {
      columns.push_back({name, "list"});
      AddColumns(type[0], name + "[].", columns);
    } else {
      columns.push_back({name, type.IsNull() ? "null" : type.Scalar()});
    }
  }
}

std::vector<ColumnType> FieldsOf(const Messages& messages) {
  std::vector<ColumnType> fields;
  std::map<std::string, size_t, std::less<>> indices;
  for (size_t row = 0; row < messages.size(); ++row) {
    const std::optional<std::string> json = CanonicalJson(messages[row]);
    if (!json || json->front() != '{') continue;
    for (const auto& [key, value] : PartsOf(*json)) {
      const auto [entry, is_new] = indices.emplace(key, fields.size());
      if (is_new) fields.push_back({std::string(key), "null"});
      std::string& known = fields[entry->second].type;
      const std::string type(JsonTypeOf(value));
      if (type != "null" && known.find(type) == std::string::npos)
        known = known == "null" ? type : known + " or " + type;
    }
  }
  return fields;
}

}  // namespace

Result<std::vector<ColumnType>> ColumnsOf(const Records& records) {
  if (!records.rows) return FieldsOf(records.messages);
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  return Guarded("cannot read a schema", [&]() -> Result<std::vector<ColumnType>> {
    std::vector<ColumnType> columns;
    AddColumns(YAML::Load(module->DescribeSchema(*records.rows)), "", columns);
    return columns;
  });
}

std::vector<ColumnChange> DiffColumns(const std::vector<ColumnType>& before,
                                      const std::vector<ColumnType>& after) {
  std::map<std::string, std::string> left;
  for (const auto& [name, type] : before) left[name] = type;
  std::vector<ColumnChange> changes;
  for (const auto& [name, type] : after) {
    const auto old = left.extract(name);
    if (!old || old.mapped() != type) changes.push_back({name, old ? old.mapped() : "", type});
  }
  for (const auto& [name, type] : left) changes.push_back({name, type, ""});
  return changes;
}

}  // namespace headrace::authoring
