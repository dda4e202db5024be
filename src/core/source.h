#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "core/batch.h"
#include "core/parser.h"
#include "core/setting.h"

namespace headrace {

/// The place on disk that a sink writes, which the source must not read.
struct LocalOutput {
  fs::path path;
  /// For a folder: the start of the names of the sink's own files.
  std::string file_prefix{};
};

/// When a source of no known end should end its input for now, so that a schema can be learnt from
/// what it has given, and that be committed. See Source::has_more.
struct Pause {
  std::chrono::milliseconds after_time;
  uint64_t after_records;
};

struct SourceStart {
  /// Whether any sink keeps a checkpoint. If not, batches need no resumable position.
  bool resumable = false;
  /// Whether Open may be called again, so that even a pipe must be kept.
  bool may_reopen = false;
  /// Whether every sink that keeps a checkpoint is keyed.
  bool is_keyed = false;
  /// This is a rehearsal or a repeat, so what Open would tell the user has been or will be told.
  bool quiet = false;
  /// Where to begin: each split's position in the sink that has least of it.
  Checkpoint resume{};
  /// Each split's position in the sink that has most of it, for recognising what was read.
  Checkpoint furthest{};
  /// Absent if all the input must go into one commit.
  std::optional<Pause> pause{};
  /// How many files it may have a Parser work on at once.
  size_t threads = 1;
};

/// Where records come from. One thread at a time calls it.
class Source {
 public:
  virtual ~Source() = default;

  /// Before Check, if the user has code for the format.
  virtual Status UseParser(const std::shared_ptr<Parser>& /*parser*/) {
    return BadUsage("only a file source can have `parse`");
  }

  /// Finds the mistakes that need no checkpoint to find, before any sink is touched.
  virtual Status Check(const std::vector<LocalOutput>& /*outputs*/) { return {}; }

  /// Follows Check, for a pipeline that has read nothing: it is a mistake if there is no input.
  virtual Status RequireInput() const { return {}; }

  /// Known after Check.
  virtual Shape shape() const { return Shape::kMessages; }
  /// The user's declaration of its columns, if any.
  virtual const Setting* declared_schema() const { return nullptr; }

  /// Follows Check. It is called again to go back to the start of what is not yet committed.
  virtual Status Open(const SourceStart& start) = 0;

  /// The next batch, of at most `max_records`, or nothing at the end. A source that is waiting
  /// returns what it has, even an empty batch, within a fraction of a second.
  virtual Result<std::optional<Batch>> Read(size_t max_records) = 0;

  /// Everything up to these positions is committed in every sink. May overlap a Read.
  virtual Status Acknowledge(const Moves& /*moves*/) { return {}; }

  /// Whether reading from an earlier position gives the same records and more. If not, a position
  /// must be kept even when no row came with it.
  virtual bool is_repeatable() const { return true; }

  /// After the end: whether that was only a Pause, so that it is to be opened again.
  virtual bool has_more() const { return false; }

  /// The size of the input that is left after Open, if known.
  virtual std::optional<uint64_t> total_bytes() const { return std::nullopt; }
};

}  // namespace headrace
