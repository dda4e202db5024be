#include "parcels/parcel.h"

#include <algorithm>
#include <cstring>

#include "core/limits.h"

namespace headrace {
namespace {

uint64_t Padded(uint64_t bytes) { return (bytes + 15) & ~uint64_t{15}; }

Error Damaged(const File& parcel) { return Failed("the records in {} are damaged", parcel.name()); }

}  // namespace

Status ReadBytes(const File& parcel, const Section& section, char* into) {
  for (uint64_t done = 0; done < section.size;) {
    HR_ASSIGN(const size_t count,
              parcel.ReadAt({into + done, section.size - done}, section.offset + done));
    if (count == 0) return Damaged(parcel);
    done += count;
  }
  return {};
}

Result<Section> ReadSection(const File& parcel, uint64_t& offset, uint64_t end) {
  SectionHeader header{};
  HR_TRY(ReadBytes(parcel, {.offset = offset, .size = sizeof header},
                   reinterpret_cast<char*>(&header)));
  offset += sizeof header;
  if (offset > end || header.size > end - offset ||
      header.kind > static_cast<uint32_t>(SectionKind::kCursor))
    return Damaged(parcel);
  return Section{static_cast<SectionKind>(header.kind), header.count,
                 std::exchange(offset, offset + Padded(header.size)), header.size};
}

Result<std::string> ReadText(const File& parcel, const Section& section) {
  std::string text(section.size, '\0');
  HR_TRY(ReadBytes(parcel, section, text.data()));
  return text;
}

Result<Messages> ReadMessages(const File& parcel, const Section& section) {
  const uint64_t slice_bytes = section.count * sizeof(Slice);
  if (slice_bytes == 0 || slice_bytes > section.size) return Damaged(parcel);
  const uint64_t text_bytes = section.size - slice_bytes;
  Messages messages;
  HR_ASSIGN(messages.buffer, SharedBuffer::Acquire());
  HR_TRY(messages.buffer->Reserve(section.size));
  HR_TRY(ReadBytes(parcel, section, messages.buffer->data()));
  messages.slices.resize(section.count);
  std::memcpy(messages.slices.data(), messages.buffer->data() + text_bytes, slice_bytes);
  const auto is_outside = [&](Slice slice) {
    return uint64_t{slice.offset} + slice.size >= text_bytes;
  };
  if (std::ranges::any_of(messages.slices, is_outside)) return Damaged(parcel);
  return messages;
}

Status ParcelWriter::BeginSection() {
  HR_TRY(EndMessages());
  start_ = used_ += sizeof(SectionHeader);
  return staging_.Reserve(used_);
}

Status ParcelWriter::EndSection(SectionKind kind, size_t count) {
  const SectionHeader header{static_cast<uint32_t>(kind), static_cast<uint32_t>(count),
                             used_ - start_};
  std::memcpy(staging_.data() + start_ - sizeof header, &header, sizeof header);
  used_ = Padded(used_);
  HR_TRY(staging_.Reserve(used_));
  return used_ >= kBatchBytes ? Flush() : Status();
}

Status ParcelWriter::AddMessage(std::string_view text, bool is_json) {
  if (slices_.empty()) HR_TRY(BeginSection());
  HR_TRY(staging_.Reserve(used_ + text.size() + 1));
  *std::ranges::copy(text, staging_.data() + used_).out = '\n';
  slices_.push_back(MakeSlice(used_ - start_, text.size(), is_json));
  used_ += text.size() + 1;
  return slices_.size() == kBatchRecords || used_ - start_ >= kBatchBytes ? Flush() : Status();
}

Status ParcelWriter::EndMessages() {
  if (slices_.empty()) return {};
  const size_t count = slices_.size();
  HR_TRY(staging_.Reserve(used_ + (count * sizeof(Slice))));
  std::memcpy(staging_.data() + used_, slices_.data(), count * sizeof(Slice));
  used_ += count * sizeof(Slice);
  slices_.clear();
  return EndSection(SectionKind::kMessages, count);
}

Status ParcelWriter::AddText(SectionKind kind, std::string_view text) {
  HR_TRY(BeginSection());
  HR_TRY(staging_.Reserve(used_ + text.size()));
  used_ += text.copy(staging_.data() + used_, text.size());
  return EndSection(kind, 0);
}

Status ParcelWriter::AddSchema(const Json& schema) {
  if (schema == schema_) return {};
  schema_ = schema;
  return AddText(SectionKind::kSchema, Dump(schema));
}

Status ParcelWriter::AddFrames(const ArrowSchema& schema, const ArrowArray& array) {
  int64_t row = 0;
  do {
    const int64_t count = std::min<int64_t>(kBatchRecords, array.length - row);
    HR_TRY(BeginSection());
    HR_TRY(WriteFrame(schema, array, row, count, staging_, used_));
    HR_TRY(EndSection(SectionKind::kFrame, count));
    row += count;
  } while (row < array.length);
  return {};
}

Status ParcelWriter::Flush() {
  HR_TRY(EndMessages());
  if (file_ == nullptr) return {};
  written_ += used_;
  return file_->Write({staging_.data(), std::exchange(used_, 0)});
}

}  // namespace headrace
