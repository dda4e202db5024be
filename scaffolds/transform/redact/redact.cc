// Hides who an entry is about.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "headrace.h"

HEADRACE_RECORD_STEP(redact, std::string_view record, headrace::Call& call) {
  auto entry = nlohmann::ordered_json::parse(record);
  std::string email = entry.at("email");
  entry["email"] = email.replace(0, email.find('@'), "hidden");
  entry.erase("ip");
  call.Emit(entry.dump());
}
