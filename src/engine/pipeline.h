#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "core/sink.h"
#include "core/source.h"
#include "core/step.h"

namespace headrace {

struct RunSettings {
  fs::path state{};
  size_t threads = 1;
  /// In source records; 0 for no such limit.
  uint64_t commit_every = 0;
  std::chrono::milliseconds commit_interval{};
  bool stop_on_mass_failure = true;
  bool stop_on_missing_dead_letters = true;
  bool reset = false;
  /// The source is the pipeline's own dead letters.
  bool is_replay = false;
};

/// Components that have been made and checked, and have not touched any data.
struct Pipeline {
  /// May be empty.
  std::string name;
  /// What the state folder knows it by.
  std::string key;
  /// Text from which it can be made again, for a replay.
  std::string recipe;
  std::unique_ptr<Source> source;
  std::vector<std::unique_ptr<Step>> steps;
  std::vector<std::unique_ptr<Sink>> sinks;
  RunSettings settings;

  std::vector<LocalOutput> LocalOutputs() const {
    std::vector<LocalOutput> outputs;
    for (const auto& sink : sinks) {
      if (std::optional<LocalOutput> output = sink->local_output())
        outputs.push_back(std::move(*output));
    }
    return outputs;
  }
};

}  // namespace headrace
