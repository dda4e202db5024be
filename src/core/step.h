#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/batch.h"

namespace headrace {

/// What a step made of some messages. An input with neither an output nor a failure was dropped.
struct StepOutput {
  Messages messages;
  std::vector<uint32_t> parents;  ///< The input row of each message, ascending.
  std::vector<Failure> failures;  ///< Ascending by row.
  /// Input rows dealt with so far.
  uint32_t done = 0;
};

/// A worker calls this several times a second while it is slow, and stops if it fails.
using Pulse = std::function<Status()>;

/// One instance of a step's code. One thread at a time calls it.
class StepWorker {
 public:
  virtual ~StepWorker() = default;

  /// A bad record is a Failure in `output`. A failed Status stops the run.
  virtual Status Process(const Messages& input, StepOutput& output, const Pulse& pulse) = 0;
};

/// A transformation whose code has been loaded and checked.
class Step {
 public:
  virtual ~Step() = default;

  /// Such as "redact.js:process".
  virtual const std::string& name() const = 0;
  /// Changes whenever the code does.
  virtual const std::string& version() const = 0;
  /// Whether one worker must see all the records, in order.
  virtual bool is_serial() const = 0;
  /// What `headrace check` says about it, a line each.
  virtual std::vector<std::string> Describe() const = 0;

  /// Thread-safe.
  virtual Result<std::unique_ptr<StepWorker>> NewWorker() = 0;
};

}  // namespace headrace
