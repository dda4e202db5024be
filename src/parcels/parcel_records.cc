#include "parcels/parcel_records.h"

#include <algorithm>
#include <numeric>

namespace headrace {

Status AddRecords(const Records& records, ParcelWriter& parcel) {
  if (records.rows) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    HR_TRY(module->PackRows(*records.rows, parcel));
  }
  const Messages& messages = records.messages;
  for (size_t row = 0; row < messages.size() && !records.rows; ++row)
    HR_TRY(parcel.AddMessage(messages[row], messages.slices[row].is_json));
  return parcel.Flush();
}

Status ParcelFile::Append(const Records& records) {
  HR_ASSIGN(const auto staging, SharedBuffer::Acquire());
  ParcelWriter parcel(*staging, &file_);
  HR_TRY(AddRecords(records, parcel));
  size_ += parcel.size();
  return {};
}

Result<ParcelReader::Item> ParcelReader::ReadItem(uint64_t end) {
  HR_ASSIGN(const Section section, ReadSection(*parcel_, offset_, end));
  Item item;
  if (section.kind == SectionKind::kMessages) {
    HR_ASSIGN(item.records.messages, ReadMessages(*parcel_, section));
    item.records.messages.types = types_;
  } else if (section.kind == SectionKind::kFrame) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    HR_ASSIGN(item.records.rows, module->UnpackRows(schema_, *parcel_, section, input_));
    item.has_input_column = schema_.contains("kept");
  } else {
    HR_ASSIGN(item.cursor, ReadText(*parcel_, section));
  }
  if (section.kind == SectionKind::kSchema) {
    schema_ = Json::parse(*item.cursor, nullptr, false);
  } else if (section.kind == SectionKind::kTypes) {
    types_ = std::make_shared<const std::string>(std::move(*item.cursor));
  } else {
    return item;
  }
  return offset_ < end ? ReadItem(end) : Item();
}

Result<ParcelReader::Item> ParcelReader::Next(uint64_t end, size_t max_records) {
  if (taken_ == in_hand_.records.size()) {
    HR_ASSIGN(Item item, ReadItem(end));
    taken_ = 0;
    in_hand_ = {};
    if (item.records.size() <= max_records) return item;
    in_hand_ = std::move(item);
  }
  std::vector<uint32_t> rows(std::min(max_records, in_hand_.records.size() - taken_));
  std::iota(rows.begin(), rows.end(), static_cast<uint32_t>(taken_));
  taken_ += rows.size();
  HR_ASSIGN(Records part, Pick(in_hand_.records, rows));
  return Item{std::move(part)};
}

}  // namespace headrace
