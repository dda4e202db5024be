#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "core/hook.h"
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
///
/// They form a tree. Its *stages* are the steps and then the sinks. Its *nodes* are where records
/// are between stages: node 0 is the source's output, and node i + 1 is that of step i.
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
  /// The node that each stage reads, always one before it. Empty for a plain chain.
  std::vector<size_t> inputs{};
  RunSettings settings;
  /// A set-wide step, if there is one, whose result is meant to cover all input there has ever
  /// been.
  std::string whole_input_step{};
  /// The source's, if it has one. A replay needs it too.
  std::shared_ptr<Parser> parser{};
  std::vector<std::unique_ptr<Hook>> hooks{};
  bool reads_latest_file = false;

  size_t stages() const { return steps.size() + sinks.size(); }
  size_t SinkStage(size_t sink) const { return steps.size() + sink; }
  size_t InputNode(size_t stage) const {
    return inputs.empty() ? std::min(stage, steps.size()) : inputs[stage];
  }

  /// Whether the stage's input descends from the node.
  bool Feeds(size_t node, size_t stage) const {
    size_t input = InputNode(stage);
    while (input > node) input = InputNode(input - 1);
    return input == node;
  }

  /// The last node that all the sinks share.
  size_t Trunk() const {
    size_t node = InputNode(SinkStage(0));
    for (size_t sink = 1; sink < sinks.size(); ++sink) {
      while (!Feeds(node, SinkStage(sink))) node = InputNode(node - 1);
    }
    return node;
  }

  bool has_set_wide_step() const { return std::ranges::any_of(steps, &Step::is_set_wide); }
  bool has_learner() const { return std::ranges::any_of(steps, &Step::learner); }
  bool is_resumable() const {
    return std::ranges::any_of(
        sinks, [](const auto& sink) { return sink->resume() != Sink::Resume::kNever; });
  }
};

}  // namespace headrace
