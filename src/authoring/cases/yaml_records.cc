#include "authoring/cases/yaml_records.h"

#include <algorithm>
#include <set>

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
  const std::string& tag = node.Tag();
  const bool is_typed = tag.ends_with(":int") || tag.ends_with(":float") || tag.ends_with(":bool");
  if (!IsPlain(node) && !is_typed) return Dump(text);
  if (std::string lower = Lowercase(text); lower == "true" || lower == "false") return lower;
  const std::optional<std::string> json = CanonicalJson(text);
  return json && JsonTypeOf(*json) == "number" ? text : Dump(text);
}

class JsonWriter {
 public:
  JsonWriter(const std::string& path, std::string_view yaml) : path_(path), yaml_(yaml) {}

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

  /// The parser takes `{a}` as `{a: null}`, but it is how `{n: 1,000}` and `{id:1}` come out.
  bool LacksColon(const YAML::Node& key) const {
    const std::string_view rest = yaml_.substr(std::min<size_t>(key.Mark().pos, yaml_.size()));
    return IsPlain(key) && rest.starts_with(key.Scalar()) &&
           !Trim(rest.substr(key.Scalar().size())).starts_with(':');
  }

  Status Gather(const YAML::Node& map, int depth, Members& members) const {
    std::set<std::string> keys;
    for (const auto& member : map) {
      const YAML::Node& key = member.first;
      const Place place = PlaceOf(key.Mark(), path_);
      if (!key.IsScalar() || depth > kMaxNesting)
        return BadUsage("a record's key must be text").At(place).Hint("put it in quotes");
      if (member.second.IsNull() && LacksColon(key)) {
        return BadUsage("`{}` would be a key with no value", key.Scalar())
            .At(place)
            .Hint("put a space after each colon, and quotes around text that holds a comma");
      }
      if (IsPlain(key) && key.Scalar() == "<<") {
        HR_TRY(Inherit(member.second, map, depth, keys, members));
      } else if (keys.insert(key.Scalar()).second) {
        members.emplace_back(key.Scalar(), member.second);
      } else {
        return BadUsage("the record has `{}` twice", key.Scalar())
            .At(place)
            .Hint("if that is meant, put the record's JSON in single quotes");
      }
    }
    return {};
  }

  /// Adds those members of `parents`, a map or a list of them, that `map` does not have.
  Status Inherit(const YAML::Node& parents, const YAML::Node& map, int depth,
                 std::set<std::string>& keys, Members& members) const {
    for (const YAML::Node& parent : Items(parents)) {
      if (!parent.IsMap())
        return BadUsage("`<<` takes a map, or a list of them").At(PlaceOf(parents.Mark(), path_));
      Members inherited;
      HR_TRY(Gather(parent, depth + 1, inherited));
      for (const auto& member : inherited) {
        if (!map[member.first] && keys.insert(member.first).second) members.push_back(member);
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
  std::string_view yaml_;
};

bool ReadsBack(const std::string& yaml, std::string_view record) {
  if (Printable(yaml) != yaml || yaml.find('\n') != std::string::npos) return false;
  const Result<std::string> read = Guarded("", [&]() -> Result<std::string> {
    const std::string line = "key: " + yaml;
    return RecordFromYaml(YAML::Load(line)["key"], "", line);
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

std::vector<YAML::Node> Items(const YAML::Node& node) {
  if (node.IsNull()) return {};
  if (!node.IsSequence()) return {node};
  std::vector<YAML::Node> items;
  for (const YAML::Node& item : node) items.push_back(item);
  return items;
}

Result<std::string> RecordFromYaml(const YAML::Node& node, const std::string& path,
                                   std::string_view yaml) {
  if (node.IsScalar()) return node.Scalar();
  JsonWriter writer(path, yaml);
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
