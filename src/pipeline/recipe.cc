#include "pipeline/recipe.h"

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "pipeline/yaml_settings.h"

namespace headrace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe::Assignment, path, value, flag, directory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, file, assignments)

namespace {

using Form = Setting::Form;

/// `*` as an index stands for every item of a list, and `*TYPE|TYPE` for those of these types.
/// `?TYPE|TYPE` as a key stands for the map itself, if it has one of these types.
Status Assign(Setting& node, std::span<const std::string> path,
              const Recipe::Assignment& assignment) {
  const Place place{assignment.flag};
  if (path.empty()) {
    node = {.form = Form::kText,
            .key = node.key,
            .text = assignment.value,
            .place = place,
            .base = assignment.directory};
    return {};
  }
  const std::string& key = path.front();
  const auto has_type = [&](const Setting& item) {
    const Setting* type = item.Find("type");
    return type != nullptr &&
           std::ranges::count(Split(std::string_view(key).substr(1), '|'), type->text) > 0;
  };
  if (key.starts_with('?'))
    return has_type(node) ? Assign(node, path.subspan(1), assignment) : Status();
  if (key.starts_with('*') && node.form != Form::kMap) {
    for (Setting& item : node.children) {
      if (key == "*" || has_type(item)) HR_TRY(Assign(item, path.subspan(1), assignment));
    }
    return {};
  }
  const std::optional<uint64_t> index = ParseCount(key);
  if (node.form == Form::kNull) {
    node.form = index && node.key != "properties" ? Form::kList : Form::kMap;
    node.place = place;
    node.base = assignment.directory;
  }
  if (node.form == Form::kText)
    return BadUsage("`{}` is a value, and has no `{}` in it", node.key, key).At(place);
  if (node.form == Form::kList) {
    if (!index || *index > node.children.size()) {
      return BadUsage("`{}` is a list of {}", node.key, Count(node.children.size(), "item"))
          .At(place)
          .Hint("items are numbered from 0, as in {}.0.{}", node.key, path.back());
    }
    if (*index == node.children.size()) node.children.emplace_back();
    return Assign(node.children[*index], path.subspan(1), assignment);
  }
  auto child = std::ranges::find(node.children, key, &Setting::key);
  if (child == node.children.end() && path.size() > 1 && path[1].starts_with('?')) return {};
  if (child == node.children.end())
    child = node.children.insert(child, {.key = key, .place = place});
  return Assign(*child, path.subspan(1), assignment);
}

}  // namespace

Status Recipe::Set(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos || equals == 0)
    return BadUsage("--set takes KEY=VALUE, such as sink.mode=overwrite");
  const std::string_view key = assignment.substr(0, equals);
  std::string dotted(key);
  std::ranges::replace(dotted, '[', '.');
  std::erase(dotted, ']');
  Assignment parsed{{}, std::string(assignment.substr(equals + 1)), fmt::format("--set {}", key)};
  for (const std::string_view part : Split(dotted, '.')) {
    // A property's name can have dots of its own.
    const size_t parts = parsed.path.size();
    if (parts >= 2 && parsed.path[parts - 2] == "properties") {
      parsed.path.back().append(".").append(part);
    } else {
      parsed.path.emplace_back(part);
    }
  }
  assignments.push_back(std::move(parsed));
  return {};
}

std::string Recipe::ToText() const {
  Json json = *this;
  json["source_shape"] = source_shape.value_or(Shape::kMessages);
  return Dump(json);
}

Result<Recipe> Recipe::FromText(std::string_view text) {
  return Guarded("the stored pipeline is damaged", [&]() -> Result<Recipe> {
    const Json json = Json::parse(text);
    auto recipe = json.get<Recipe>();
    recipe.source_shape = json.at("source_shape").get<Shape>();
    return recipe;
  });
}

Result<Setting> Recipe::Resolve() const {
  Setting root;
  if (!file.empty()) {
    HR_ASSIGN(root, ReadYamlSettings(file));
  }
  for (const Assignment& assignment : assignments)
    HR_TRY(Assign(root, assignment.path, assignment));
  HR_TRY(ExpandEnvironment(root));
  return root;
}

}  // namespace headrace
