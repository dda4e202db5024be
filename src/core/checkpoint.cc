#include "core/checkpoint.h"

namespace headrace {

Status Advance(Checkpoint& checkpoint, const Moves& moves) {
  for (const auto& [split, move] : moves) {
    const auto stored = checkpoint.find(split);
    if ((stored == checkpoint.end() ? Position() : stored->second) != move.from) {
      return Failed("another writer has committed records of {} since this run began", split);
    }
  }
  for (const auto& [split, move] : moves) checkpoint[split] = move.to;
  return {};
}

}  // namespace headrace
