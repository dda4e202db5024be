#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/setting.h"

namespace headrace {

/// One `headrace table` command.
struct TableRequest {
  enum class Verb : uint8_t { kDescribe, kHistory, kPreview, kDdl, kRestore };

  Verb verb = Verb::kDescribe;
  /// Such as `delta`. Empty for a plain folder of Parquet files.
  std::string format{};
  /// A map of `path` and the format's options.
  Setting settings{};
  /// The one to look at or to restore. Empty for the newest.
  std::string commit{};
  bool json = false;
  /// Takes the command's output.
  std::function<Status(std::string_view)> print{};

  // For kPreview:
  uint64_t limit = 20;

  // For kDdl:
  std::string dialect = "hive";
  std::string name{};

  // For kRestore:
  bool dry_run = false;
  bool force = false;
  /// That of the input files.
  std::string encoding{};
};

}  // namespace headrace
