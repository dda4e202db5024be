// Gives each entry the shape that its destination expects.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "headrace.h"

HEADRACE_RECORD_STEP(reshape, std::string_view record, headrace::Call& call) {
  const auto entry = nlohmann::ordered_json::parse(record);
  const std::string line = entry.value("level", "") + " " + entry.value("service", "") + ": " +
                           entry.value("message", "");
  call.Emit(nlohmann::ordered_json{{"id", entry.at("id")}, {"line", line}}.dump());
}
