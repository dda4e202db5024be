#include "pipeline/yaml_settings.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/secrets.h"
#include "core/text.h"
#include "formats/input_stream.h"

namespace headrace {
namespace {

using Form = Setting::Form;

/// Aliases can make a small file into an endless tree.
constexpr size_t kMaxNodes = 100'000;
constexpr int kMaxDepth = 100;

bool NamesSecret(std::string_view variable) {
  const std::string name = Lowercase(variable);
  const std::array words{"key", "token", "secret", "password", "passwd", "credential"};
  return std::ranges::any_of(
      words, [&](const char* word) { return name.find(word) != std::string::npos; });
}

class Converter {
 public:
  explicit Converter(const fs::path& path) : name_(DisplayPath(path)), base_(path.parent_path()) {}

  Place PlaceOf(const YAML::Mark& mark) const { return {name_, mark.line + 1, mark.column + 1}; }

  Result<Setting> Convert(const YAML::Node& node, int depth) {
    Setting setting{.place = PlaceOf(node.Mark()), .base = base_};
    if (++nodes_ > kMaxNodes || depth > kMaxDepth) {
      return BadUsage("the pipeline is over the limit of 100,000 settings or 100 levels")
          .At(setting.place);
    }
    if (node.IsScalar()) {
      setting.form = Form::kText;
      setting.text = node.Scalar();
    } else if (node.IsSequence()) {
      setting.form = Form::kList;
      for (const YAML::Node& item : node) {
        HR_ASSIGN(setting.children.emplace_back(), Convert(item, depth + 1));
      }
    } else if (node.IsMap()) {
      setting.form = Form::kMap;
      HR_TRY(AddMembers(node, setting, depth));
    }
    return setting;
  }

 private:
  Status AddMembers(const YAML::Node& map, Setting& setting, int depth) {
    const auto has = [&](const std::string& key) {
      return std::ranges::count(setting.children, key, &Setting::key) > 0;
    };
    std::vector<Setting> merged;
    for (const auto& member : map) {
      HR_ASSIGN(Setting child, Convert(member.second, depth + 1));
      child.key = member.first.Scalar();
      child.place = PlaceOf(member.first.Mark());
      if (has(child.key)) return BadUsage("`{}` is set twice", child.key).At(child.place);
      if (child.key == "<<" && child.form == Form::kMap) {
        merged = std::move(child.children);
      } else {
        setting.children.push_back(std::move(child));
      }
    }
    for (Setting& child : merged) {
      if (!has(child.key)) setting.children.push_back(std::move(child));
    }
    return {};
  }

  std::string name_;
  fs::path base_;
  size_t nodes_ = 0;
};

}  // namespace

Result<Setting> ReadYamlSettings(const fs::path& path) {
  const Result<std::string> text = ReadText(path);
  if (!text.ok()) return BadUsage("{}", text.error().message);
  Converter converter(path);
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(*text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() != 1)
      return BadUsage("a pipeline file holds one YAML document, not {}", documents.size())
          .At({DisplayPath(path)});
    return converter.Convert(documents.front(), 0);
  } catch (const YAML::Exception& exception) {
    return BadUsage("not valid YAML: {}", exception.msg)
        .At(converter.PlaceOf(exception.mark))
        .Hint("indent with spaces, and quote a value that starts with * or holds {{, # or `: `");
  }
}

Status ExpandEnvironment(Setting& setting) {
  for (Setting& child : setting.children) HR_TRY(ExpandEnvironment(child));
  std::string& text = setting.text;
  for (size_t at = 0; (at = text.find("${", at)) != std::string::npos;) {
    if (at > 0 && text[at - 1] == '$') {
      text.erase(at++, 1);
      continue;
    }
    const size_t end = text.find('}', at);
    if (end == std::string::npos)
      return BadUsage("`${{` has no closing `}}`")
          .At(setting.place)
          .Hint("write $${{ for a literal ${{");
    const std::string reference = text.substr(at + 2, end - at - 2);
    const size_t split = reference.find(":-");
    const std::string name = reference.substr(0, split);
    const char* found = std::getenv(name.c_str());
    if (found == nullptr && split == std::string::npos) {
      return BadUsage("the environment variable {} is not set", name)
          .At(setting.place)
          .Hint("set it, give a fallback as ${{{}:-value}}, or write $${{ for a literal ${{", name);
    }
    const bool falls_back = split != std::string::npos && (found == nullptr || *found == '\0');
    const std::string value = falls_back ? reference.substr(split + 2) : found;
    if (!falls_back && NamesSecret(name)) RegisterSecret(value);
    setting.is_from_environment = setting.is_from_environment || !falls_back;
    text.replace(at, end + 1 - at, value);
    at += value.size();
  }
  return {};
}

}  // namespace headrace
