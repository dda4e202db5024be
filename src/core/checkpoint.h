#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/status.h"

namespace headrace {

/// How far a split (a file, a partition) has been read.
struct Position {
  /// For the end of a split that will be read afresh next time, however long it is then.
  static constexpr uint64_t kAllRecords = INT64_MAX;

  /// Records before this point. It orders the positions of one split.
  uint64_t records = 0;
  /// Whatever else the source needs to resume, as text that only the source understands.
  std::string cursor{};

  bool operator==(const Position&) const = default;
};

/// Positions by split. A split that is absent stands at its start.
using Checkpoint = std::map<std::string, Position>;

/// One split's progress in one commit.
struct Move {
  Position from;
  Position to;
};

using Moves = std::map<std::string, Move>;

/// Applies `moves`, unless a split is not where its move begins. That is the fence: a writer
/// that has been overtaken on a split cannot commit to it.
Status Advance(Checkpoint& checkpoint, const Moves& moves);

}  // namespace headrace
