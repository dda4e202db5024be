// Sets the field that the sinks choose by. An entry with no route is a dead letter.

#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

#include "headrace.h"

HEADRACE_RECORD_STEP(route, std::string_view record, headrace::Call& call) {
  static const std::map<std::string, std::string> kRoutes{{"shop", "apps"}, {"billing", "finance"}};
  auto entry = nlohmann::ordered_json::parse(record);
  const std::string service = entry.at("service");
  const auto route = kRoutes.find(service);
  if (route == kRoutes.end()) throw std::runtime_error("no route for " + service);
  entry["route"] = route->second;
  call.Emit(entry.dump());
}
