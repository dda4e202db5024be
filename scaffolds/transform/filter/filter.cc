// Drops debugging entries.

#include <nlohmann/json.hpp>
#include <string_view>

#include "headrace.h"

HEADRACE_RECORD_STEP(filter, std::string_view record, headrace::Call& call) {
  if (nlohmann::json::parse(record).value("level", "") != "DEBUG") call.Emit(record);
}
