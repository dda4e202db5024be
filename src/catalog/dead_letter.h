#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/batch.h"

namespace headrace {

/// A record that could not be delivered, with all that is needed to try it again.
struct DeadLetter {
  enum class Stage : uint8_t { kSource, kStep, kSink };

  // These identify it within its pipeline.
  std::string split;
  Origin origin;
  /// Which output of each step that made several it descends from, such as "2.0". Often empty.
  std::string output{};
  /// The ids of the sinks that lack it.
  std::vector<std::string> sinks{};

  std::string split_name{};
  Stage stage = Stage::kSource;
  /// Of the stage among the pipeline's steps and then sinks.
  size_t step_index = 0;
  std::string step{};
  std::string code_version{};
  Error error{};

  /// As the source read it.
  StoredRecord original{};
  /// As the failing stage got it, if that differs.
  std::optional<StoredRecord> input{};
  /// Holds the original instead when it is over the size limit. Set only on the way in.
  std::shared_ptr<File> overflow{};

  // Set by the catalog:
  int64_t id = 0;
  int64_t pipeline = 0;
  uint64_t attempts = 0;
  std::string failed_at{};
  uint64_t overflow_bytes = 0;
};

/// Which dead letters a command is about. An empty member does not narrow it.
struct LetterFilter {
  std::optional<int64_t> pipeline{};
  std::vector<int64_t> ids{};
};

}  // namespace headrace
