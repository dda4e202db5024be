#pragma once

// A parcel is records in a file, on their way to or from a host: a run of sections, each a
// SectionHeader and then its bytes, padded to 16. The state folder stores the rows of hooks so.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/messages.h"
#include "parcels/arrow_frames.h"

namespace headrace {

enum class SectionKind : uint8_t {
  kMessages,  ///< Texts that each end in a newline, and then a Slice for each.
  kSchema,    ///< SchemaToJson's, for the frames that follow.
  kFrame,
  kTypes,   ///< Messages::types, for the messages that follow.
  kCursor,  ///< Text from which a source can resume after all that came before.
};

struct SectionHeader {
  uint32_t kind;
  /// Of messages or rows.
  uint32_t count;
  uint64_t size;
};

struct Section {
  SectionKind kind;
  uint32_t count;
  /// Of its bytes, in the file.
  uint64_t offset;
  uint64_t size;
};

/// The section at `offset` of a parcel that ends at `end`. Moves `offset` past it.
Result<Section> ReadSection(const File& parcel, uint64_t& offset, uint64_t end);
Status ReadBytes(const File& parcel, const Section& section, char* into);
Result<std::string> ReadText(const File& parcel, const Section& section);
Result<Messages> ReadMessages(const File& parcel, const Section& section);

class ParcelWriter {
 public:
  /// Sections are built in `staging`. With no `file`, they stay there.
  ParcelWriter(SharedBuffer& staging, const File* file) : staging_(staging), file_(file) {}

  Status AddMessage(std::string_view text, bool is_json);
  /// Adds nothing if it is the same as the last one.
  Status AddSchema(const Json& schema);
  /// A frame for every kBatchRecords rows, and one even for none.
  Status AddFrames(const ArrowSchema& schema, const ArrowArray& array);
  Status AddText(SectionKind kind, std::string_view text);
  /// Completes all that has been added.
  Status Flush();

  /// The parcel's size as of the last Flush, which also happens after each megabyte or so.
  uint64_t size() const { return file_ == nullptr ? used_ : written_; }

 private:
  Status BeginSection();
  Status EndSection(SectionKind kind, size_t count);
  Status EndMessages();

  SharedBuffer& staging_;
  const File* file_;
  size_t used_ = 0;
  uint64_t written_ = 0;
  /// Where the bytes of the section in hand begin.
  size_t start_ = 0;
  std::vector<Slice> slices_;
  Json schema_;
};

}  // namespace headrace
