#pragma once

// What the engine and every host agree on. Records travel in shared memory; a socket carries
// the messages below, each a Header and then `size` bytes.

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "core/file.h"
#include "core/messages.h"

namespace headrace::protocol {

/// The descriptor on which a host finds its socket.
inline constexpr int kSocketFd = 3;
/// A host that reaches its memory limit exits with this status.
inline constexpr int kOutOfMemoryStatus = 77;

enum class Type : uint8_t {
  // To the host:
  kLoad,    ///< JSON: {scripts: [{path, source}], memory_limit, properties, ...its own settings}.
  kBuffer,  ///< A buffer's id, with its descriptor attached.
  kRun,     ///< A Run. If the code wants them, an Origin for each row and the split's name follow.
  kFile,    ///< The name by which jobs know the descriptor that is attached.
  kJob,     ///< JSON: see hosts/job.h.
  kCall,    ///< JSON that only one kind of host understands, perhaps with a descriptor attached.
  // To the engine:
  /// JSON: {name, description: [...], shared: settings for further hosts}, and perhaps version,
  /// serial, takes_rows and wants_origins.
  kLoaded,
  kRefused,  ///< JSON: an Error. The host then exits.
  kLog,      ///< A line of text.
  kDone,     ///< Messages::types, or empty. The Run has ended, or is at a record to be retried.
  kAnswer,   ///< JSON: the answer to a kCall or a kJob.
};

struct Run {
  // Ids of buffers:
  uint32_t input;
  uint32_t output;
  uint32_t control;
  /// The number of input Slices in the control buffer.
  uint32_t rows;
};

/// One thing that became of an input row. A row with no Entry was dropped.
struct Entry {
  enum class Kind : uint8_t { kMessage, kFailure, kRetry };

  uint32_t row;
  Kind kind;
  /// In the output buffer: the message, or an Error as JSON.
  Slice slice;
};

/// The start of the control buffer, which goes on with the input's Slices and then the Entries.
/// It outlives the host, so the engine keeps all that was finished before a crash.
struct Control {
  /// The row in hand. The host starts here, and raises it once a row's entries are written.
  std::atomic<uint32_t> row;
  /// Entries of rows at or after `row` are unfinished, and do not count.
  uint32_t entries;
};

inline Control& ControlOf(const SharedBuffer& buffer) {
  return *reinterpret_cast<Control*>(buffer.data());
}

inline Slice* SlicesOf(const SharedBuffer& buffer) {
  return reinterpret_cast<Slice*>(buffer.data() + sizeof(Control));
}

inline size_t ControlBytes(size_t rows, size_t entries) {
  return sizeof(Control) + (rows * sizeof(Slice)) + (entries * sizeof(Entry));
}

inline Entry* EntriesOf(const SharedBuffer& buffer, size_t rows) {
  return reinterpret_cast<Entry*>(buffer.data() + ControlBytes(rows, 0));
}

struct Message {
  Type type;
  std::string payload;
  File attached;
};

/// `attached` is a descriptor to pass along, or -1.
Status Send(const File& socket, Type type, std::string_view payload, int attached = -1);

/// Blocks. Fails when the other end has gone.
Result<Message> Receive(const File& socket);

template <typename Plain>
std::string_view BytesOf(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace headrace::protocol
