#include "rows/builtins/cdc/order.h"

#include <arrow/type.h>
#include <arrow/util/value_parsing.h>

#include <algorithm>

#include "core/text.h"

namespace headrace {
namespace {

constexpr size_t kLongDigits = 20;
constexpr size_t kIntDigits = 10;
/// DMS's change sequence has 35.
constexpr size_t kAnyDigits = 40;

void AppendPadded(std::string_view digits, size_t width, std::string& order) {
  order.append(width - std::min(width, digits.size()), '0').append(digits);
}

/// Snapshots have -1 or nothing for some parts of a position.
void AppendPart(std::optional<int64_t> number, size_t width, std::string& order) {
  if (!order.empty()) order += '.';
  const fmt::format_int digits(std::max<int64_t>(number.value_or(0), 0));
  AppendPadded({digits.data(), digits.size()}, width, order);
}

/// Orders changes that share a position, if the connector provides transaction metadata.
void AppendPlaceInTransaction(const Event& event, std::string& order) {
  AppendPart(event.whole()["transaction"]["total_order"].Integer(), kIntDigits, order);
}

/// A change is delivered at its commit, which can be well after its own LSN and after a snapshot
/// that lacks it. `sequence` has the commit before, just ahead of which such a change is placed.
bool AppendPostgresOrder(const Event& event, std::string& order) {
  const std::optional<int64_t> lsn = event[Event::kLsn].Integer();
  if (!lsn) return false;
  constexpr std::string_view kOpening = R"([\")";
  if (std::string_view sequence = event[Event::kSequence].unquoted();
      sequence.starts_with(kOpening)) {
    sequence.remove_prefix(kOpening.size());
    const auto last_commit = JsonView(sequence.substr(0, sequence.find('\\'))).Integer();
    if (last_commit > lsn) AppendPart(*last_commit - 1, kLongDigits, order);
  }
  AppendPart(lsn, kLongDigits, order);
  return true;
}

bool AppendMySqlOrder(const Event& event, std::string& order) {
  const std::string_view file = event[Event::kFile].unquoted();
  const std::optional<uint64_t> number = ParseCount(file.substr(file.rfind('.') + 1));
  const std::optional<int64_t> position = event[Event::kPos].Integer();
  if (!number || !position) return false;
  AppendPart(number, kIntDigits, order);
  AppendPart(position, kLongDigits, order);
  AppendPart(event[Event::kRow].Integer(), kIntDigits, order);
  return true;
}

bool AppendOracleOrder(const Event& event, std::string& order) {
  const JsonView source = event[Event::kSource];
  const std::optional<int64_t> scn = event[Event::kScn].Integer();
  if (!scn) return false;
  AppendPart(source["commit_scn"].Integer().value_or(*scn), kLongDigits, order);
  AppendPart(scn, kLongDigits, order);
  AppendPlaceInTransaction(event, order);
  // Both are hex of a fixed width: LogMiner's redo address, and XStream's position.
  for (const JsonView address : {source["rs_id"], source["lcr_position"]}) {
    if (address.is_string()) order.append(".").append(Trim(address.unquoted()));
  }
  AppendPart(source["ssn"].Integer(), kIntDigits, order);
  return true;
}

/// The cluster time is a second and a counter within it.
bool AppendMongoOrder(const Event& event, std::string& order) {
  const std::optional<int64_t> milliseconds = event[Event::kSource]["ts_ms"].Integer();
  if (!milliseconds) return false;
  AppendPart(*milliseconds / 1000, kLongDigits, order);
  AppendPart(event[Event::kOrd].Integer(), kIntDigits, order);
  AppendPlaceInTransaction(event, order);
  return true;
}

bool AppendTimestampOrder(JsonView value, std::string& order) {
  const std::string_view text = value.unquoted();
  int64_t nanoseconds = 0;
  if (!arrow::internal::ParseTimestampISO8601(text.data(), text.size(), arrow::TimeUnit::NANO,
                                              &nanoseconds)) {
    return false;
  }
  AppendPart(nanoseconds, kLongDigits, order);
  return true;
}

}  // namespace

bool AppendDebeziumOrder(const Event& event, std::string& order) {
  if (event[Event::kLsn].exists()) return AppendPostgresOrder(event, order);
  if (event[Event::kFile].exists()) return AppendMySqlOrder(event, order);
  if (event[Event::kScn].exists()) return AppendOracleOrder(event, order);
  return event[Event::kOrd].exists() && AppendMongoOrder(event, order);
}

bool AppendDmsOrder(JsonView metadata, std::string& order) {
  if (!AppendTimestampOrder(metadata["timestamp"], order)) return false;
  AppendPart(metadata["transaction-record-id"].Integer(), kIntDigits, order);
  return true;
}

bool AppendOrderOf(JsonView value, std::string& order) {
  const std::string_view text = value.unquoted();
  if (!value.has_value() || text.empty()) return false;
  if (std::ranges::all_of(text, IsDigit)) {
    AppendPadded(text, kAnyDigits, order);
  } else if (!value.is_string()) {
    return false;
  } else if (!AppendTimestampOrder(value, order)) {
    order.append(text);
  }
  return true;
}

}  // namespace headrace
