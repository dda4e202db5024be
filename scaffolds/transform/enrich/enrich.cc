// Adds the team that owns each entry's service.

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "headrace.h"

HEADRACE_RECORD_STEP(enrich, std::string_view record, headrace::Call& call) {
  static const std::map<std::string, std::string> kTeams{{"shop", "storefront"},
                                                         {"billing", "payments"}};
  auto entry = nlohmann::ordered_json::parse(record);
  const auto team = kTeams.find(entry.value("service", ""));
  entry["team"] = team == kTeams.end() ? "unknown" : team->second;
  call.Emit(entry.dump());
}
