#pragma once

// Change events, and what they say apart from how each product spells it.

#include <array>
#include <string>
#include <string_view>

#include "core/status.h"
#include "formats/json_scanner.h"
#include "rows/builtins/json_view.h"

namespace headrace {

/// Finds the parts of an event in the pass that validates it.
class Event {
 public:
  enum Part : uint8_t {
    kSchema,
    kPayload,
    kOp,
    kBefore,
    kAfter,
    kFlatOp,
    kData,
    kMetadata,
    kSource,
    // Inside `source`:
    kLsn,
    kSequence,
    kFile,
    kPos,
    kRow,
    kScn,
    kOrd,
    kPartCount,
  };

  Event() {
    constexpr std::array<std::string_view, kPartCount> kKeys = {
        "schema", "payload", "op",       "before", "after", "Op",  "data", "metadata",
        "source", "lsn",     "sequence", "file",   "pos",   "row", "scn",  "ord"};
    for (size_t part = 0; part < kPartCount; ++part) {
      members_[part] =
          scanner_.Want(part > kSource ? members_[kSource] : JsonScanner::kRoot, kKeys[part]);
    }
  }

  /// `message` lies in a Messages buffer.
  Status Read(std::string_view message) { return Check(scanner_.Scan(message)); }
  Status ReadCopy(std::string_view text) { return Check(scanner_.ScanCopy(text)); }

  JsonView whole() const { return JsonView(scanner_.text()); }
  JsonView operator[](Part part) const {
    const JsonScanner::Member& member = scanner_.members()[members_[part]];
    if (!member.found()) return {};
    return JsonView({scanner_.text().data() + member.value, member.end - member.value});
  }

 private:
  Status Check(JsonScanner::Outcome outcome) const {
    return outcome == JsonScanner::Outcome::kValid ? Status() : scanner_.Explain();
  }

  JsonScanner scanner_;
  std::array<uint32_t, kPartCount> members_{};
};

struct Change {
  /// kNone is an event that changes no row, such as a heartbeat.
  enum class Op : uint8_t { kNone, kSnapshot, kInsert, kUpdate, kDelete, kTruncate };

  Op op = Op::kNone;
  /// The row as it was. It can be absent or partial, but for a delete it is an object.
  JsonView before{};
  /// An object for a snapshot, an insert or an update.
  JsonView after{};
};

}  // namespace headrace
