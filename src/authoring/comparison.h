#pragma once

// What two versions of a pipeline make of the same records.

#include <map>
#include <string>
#include <vector>

#include "authoring/columns.h"
#include "authoring/timeout_limit.h"
#include "authoring/trial.h"
#include "core/json.h"

namespace headrace::authoring {

struct Comparison {
  /// Its texts are excerpts, with no secrets.
  struct Example {
    std::string origin;
    std::string before{};
    std::string after{};
  };

  struct Group {
    uint64_t records = 0;
    std::vector<Example> examples{};
  };

  struct SchemaChange {
    std::string sink;
    ColumnChange column;
    /// Why the sink could not take it. Empty if it could.
    std::string refusal{};
  };

  uint64_t records = 0;
  bool reached_limit = false;
  uint64_t changed = 0;
  /// By field, and then by how it changed.
  std::map<std::pair<std::string, std::string_view>, Group> fields{};
  Group newly_dropped{};
  /// Those that were dropped or failed before.
  Group newly_delivered{};
  /// By the place of the error or, if it has none, its step's words.
  std::map<std::string, Group> newly_failing{};
  uint64_t still_failing = 0;
  std::vector<SchemaChange> schema{};
  Profile::Seconds old_time{};
  Profile::Seconds new_time{};

  uint64_t CountNewlyFailing() const;
};

struct ComparisonOptions {
  /// Both versions' outputs are held in memory.
  uint64_t max_records = 100'000;
  std::vector<std::string> ignored{};
  size_t examples = 3;
  uint64_t max_timeouts = kDefaultMaxTimeouts;
};

/// Touches no sink and no state, and runs no hook. A source that the two share is read once.
Result<Comparison> Compare(const Recipe& old_recipe, const Recipe& new_recipe,
                           const Registry& registry, const ComparisonOptions& options);

/// A number of records, or a share of all.
struct Allowance {
  double amount = 0;
  bool is_percent = false;

  /// "20" or "0.5%"
  static std::optional<Allowance> Parse(std::string_view text);
};

struct Thresholds {
  std::optional<Allowance> changed{};
  Allowance dropped{};
  Allowance failing{};
  bool allows_refused_schema = false;
  /// The new time as a multiple of the old. 0 for no limit.
  double slowdown = 0;
};

/// Each way in which the comparison is over its thresholds, in words.
std::vector<std::string> Breaches(const Comparison& comparison, const Thresholds& thresholds);

std::string DescribeComparison(const Comparison& comparison);

/// An object for each finding, and then a summary.
std::vector<Json> ComparisonJson(const Comparison& comparison,
                                 const std::vector<std::string>& breaches);

}  // namespace headrace::authoring
