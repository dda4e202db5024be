#pragma once

// Log positions as text that sorts as they do. It needs no escaping in JSON.

#include <string>

#include "rows/builtins/cdc/event.h"

namespace headrace {

/// For changes with no position, which sort before all others.
inline constexpr std::string_view kFirstOrder = "00000000000000000000";

/// Each appends to `order`, or returns false if the event has no position that it knows.
bool AppendDebeziumOrder(const Event& event, std::string& order);
bool AppendDmsOrder(JsonView metadata, std::string& order);
/// By a whole number, a timestamp or any other text.
bool AppendOrderOf(JsonView value, std::string& order);

}  // namespace headrace
