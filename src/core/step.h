#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/batch.h"

namespace headrace {

/// What a step made of some records. An input with neither an output nor a failure was dropped.
struct StepOutput {
  Records records;
  std::vector<uint32_t> parents;  ///< The input row of each output, ascending.
  std::vector<Failure> failures;  ///< Ascending by row.
  /// Input rows dealt with so far.
  uint32_t done = 0;
  /// Code on a set of rows does not say which made which, so each parent is only near the real one.
  bool are_parents_guessed = false;
};

/// A worker calls this several times a second while it is slow, and stops if it fails.
using Pulse = std::function<Status()>;

/// One instance of a step's code. One thread at a time calls it.
class StepWorker {
 public:
  virtual ~StepWorker() = default;

  /// A bad record is a Failure in `output`. A failed Status stops the run. The input has the
  /// step's Shape, and its schema can differ from the last call's.
  virtual Status Process(const Records& input, StepOutput& output, const Pulse& pulse) = 0;

  /// Whether SetOrigins is to be called before each Process, with an Origin for each input.
  virtual bool wants_origins() const { return false; }
  virtual void SetOrigins(const std::string& /*split_name*/, std::span<const Origin> /*origins*/) {}

  /// For a set-wide step, once Process has had all the input: the next part of the result, or
  /// nothing at its end.
  virtual Result<std::optional<Records>> Drain(const Pulse& /*pulse*/) { return std::nullopt; }
};

/// The part of a step that learns a schema from the records.
///
/// A schema never changes while records are being delivered. The engine first rehearses the run
/// as far as this step, on the start of the input, with no effect on any sink. If a later record
/// needs a wider schema, it takes back what is uncommitted, rehearses on all the input and runs
/// again. So the result is the same as if the whole input had been looked at first.
class Learner {
 public:
  enum class Mode : uint8_t {
    /// One worker gets the records in order, widens the schema by them and outputs nothing.
    kLearn,
    /// A record that would widen the schema fails the Process call with Error::Kind::kDrift.
    kProvisional,
    /// A record that does not fit is a Failure.
    kFinal,
  };

  virtual ~Learner() = default;

  /// These are called only while the step has no worker.
  virtual void SetMode(Mode mode) = 0;
  virtual std::string Snapshot() const = 0;
  /// Empty text means that nothing is known. `published` says that a sink has committed rows with
  /// these types, which may then only gain fields and widen from one number type to another.
  virtual Status Restore(const std::string& snapshot, bool published) = 0;
};

/// A transformation whose code has been loaded and checked.
class Step {
 public:
  virtual ~Step() = default;

  /// Such as "redact.js:process".
  virtual const std::string& name() const = 0;
  /// Changes whenever the code does.
  virtual const std::string& version() const = 0;
  /// What `headrace check` says about it, a line each.
  virtual std::vector<std::string> Describe() const { return {}; }

  virtual Shape input_shape() const = 0;
  virtual Shape output_shape() const { return input_shape(); }
  /// For a step that works on more than one Shape: tells it which its input has.
  virtual void Expect(Shape /*shape*/) {}
  /// Whether one worker must see all the records, in order.
  virtual bool is_serial() const { return is_set_wide(); }
  /// Whether its result depends on all the rows together. Process then outputs nothing.
  virtual bool is_set_wide() const { return false; }
  /// For a step that makes rows: their columns, nested ones included. Even nulls take room.
  virtual size_t width() const { return 1; }
  virtual Learner* learner() { return nullptr; }
  /// Columns that it makes for the sink, such as a change's key, which no later step may lose.
  virtual std::vector<std::string> columns_for_sink() const { return {}; }

  /// Whether rows that it makes have the same schema whenever its input does.
  virtual bool has_steady_schema() const { return true; }
  /// Whether its code can reach outside its process, so that a second call on a record would show.
  /// A new worker of such a step goes on with the globals of an earlier one, until ForgetGlobals.
  virtual bool has_effects() const { return false; }
  virtual void ForgetGlobals() {}

  /// Thread-safe.
  virtual Result<std::unique_ptr<StepWorker>> NewWorker() = 0;
};

}  // namespace headrace
