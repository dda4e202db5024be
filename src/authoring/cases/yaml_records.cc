#include "authoring/cases/yaml_records.h"

#include <algorithm>

#include "authoring/json_text.h"
#include "core/json.h"
#include "core/limits.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

bool IsPlain(const YAML::Node& scalar) { return scalar.Tag() == "?"; }

/// Only what JSON would call a number is one, so `007` and `1_000` are text, and so is `no`.
std::string ScalarToJson(const YAML::Node& node) {
  const std::string& text = node.Scalar();
  if (!IsPlain(node)) return Dump(text);
  if (std::string lower = Lowercase(text); lower == "true" || lower == "false") return lower;
  const std::optional<std::string> json = CanonicalJson(text);
  return json && JsonTypeOf(*json) == "number" ? text : Dump(text);
}

class JsonWriter {
 public:
  explicit JsonWriter(const std::string& path) : path_(path) {}

  Status Write(const YAML::Node& node, int depth) {
    // Aliases can make a small file into an endless tree.
    if (depth > kMaxNesting || json.size() > kMaxRecordBytes)
      return BadUsage("the record is too large or too deep").At(PlaceOf(node.Mark(), path_));
    if (node.IsMap()) return WriteMap(node, depth);
    if (!node.IsSequence()) {
      json += node.IsScalar() ? ScalarToJson(node) : "null";
      return {};
    }
    json += '[';
    for (const YAML::Node& item : node) {
      if (json.back() != '[') json += ',';
      HR_TRY(Write(item, depth + 1));
    }
    json += ']';
    return {};
  }

  std::string json;

 private:
  using Members = std::vector<std::pair<std::string, YAML::Node>>;

  Status Gather(const YAML::Node& map, int depth, Members& members) const {
    for (const auto& member : map) {
      const YAML::Node& key = member.first;
      const Place place = PlaceOf(key.Mark(), path_);
      if (!key.IsScalar() || depth > kMaxNesting)
        return BadUsage("a record's key must be text").At(place).Hint("put it in quotes");
      if (IsPlain(key) && member.second.IsNull() && key.Scalar().find(':') != std::string::npos) {
        return BadUsage("`{}` would be a key with no value", key.Scalar())
            .At(place)
            .Hint("put a space after the colon");
      }
      if (!IsPlain(key) || key.Scalar() != "<<" || !member.second.IsMap()) {
        members.emplace_back(key.Scalar(), member.second);
        continue;
      }
      Members merged;
      HR_TRY(Gather(member.second, depth + 1, merged));
      for (const auto& inherited : merged) {
        if (!map[inherited.first]) members.push_back(inherited);
      }
    }
    return {};
  }

  Status WriteMap(const YAML::Node& map, int depth) {
    Members members;
    HR_TRY(Gather(map, depth, members));
    json += '{';
    for (const auto& [key, value] : members) {
      if (json.back() != '{') json += ',';
      json += Dump(key) + ":";
      HR_TRY(Write(value, depth + 1));
    }
    json += '}';
    return {};
  }

  const std::string& path_;
};

bool ReadsBack(const std::string& yaml, std::string_view record) {
  if (Printable(yaml) != yaml || yaml.find('\n') != std::string::npos) return false;
  const Result<std::string> read = Guarded("", [&]() -> Result<std::string> {
    const YAML::Node map = YAML::Load("key: " + yaml);
    return RecordFromYaml(map["key"], "");
  });
  return read.ok() && *read == record;
}

std::string Spaced(std::string_view json) {
  if (json.front() != '{' && json.front() != '[') return std::string(json);
  std::vector<std::string> parts;
  for (const auto& [key, value] : PartsOf(json))
    parts.push_back((json.front() == '{' ? fmt::format("\"{}\": ", key) : "") + Spaced(value));
  return json.front() + Join(parts, ", ") + json.back();
}

}  // namespace

Place PlaceOf(const YAML::Mark& mark, const std::string& path) {
  return {path, mark.line + 1, mark.column + 1};
}

Result<std::string> RecordFromYaml(const YAML::Node& node, const std::string& path) {
  if (node.IsScalar()) return node.Scalar();
  JsonWriter writer(path);
  HR_TRY(writer.Write(node, 0));
  return std::move(writer.json);
}

std::string TextToYaml(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  quoted += '\'';
  if (ReadsBack(quoted, text)) return quoted;
  // YAML's escapes include JSON's, and Printable's for what JSON leaves as it is.
  return Printable(Dump(text));
}

std::string RecordToYaml(std::string_view record) {
  if (record.starts_with('{') && CanonicalJson(record) == record) {
    if (std::string spaced = Spaced(record); ReadsBack(spaced, record)) return spaced;
  }
  return TextToYaml(record);
}

}  // namespace headrace::authoring
