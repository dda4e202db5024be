#pragma once

// Records as they are written in a test file.

#include <yaml-cpp/yaml.h>

#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace headrace::authoring {

Place PlaceOf(const YAML::Mark& mark, const std::string& path);

/// The items of a list, or else the value itself.
std::vector<YAML::Node> Items(const YAML::Node& node);

/// A map or a list becomes JSON, with each number's own digits. A scalar is the record's text.
/// `yaml` is all that the file at `path` holds.
Result<std::string> RecordFromYaml(const YAML::Node& node, const std::string& path,
                                   std::string_view yaml);

/// One line of YAML that gives exactly `text`.
std::string TextToYaml(std::string_view text);

/// One line of YAML from which RecordFromYaml gives exactly `record`.
std::string RecordToYaml(std::string_view record);

}  // namespace headrace::authoring
