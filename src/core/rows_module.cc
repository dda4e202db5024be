#include "core/rows_module.h"

#include "core/module.h"

namespace headrace {

Result<const RowsModule*> RowsModule::Load() {
  static const Result<const RowsModule*> kLoaded =
      LoadModule<RowsModule>("rows", "HeadraceRowsModule");
  return kLoaded;
}

Result<Records> Pick(const Records& records, const std::vector<uint32_t>& rows) {
  if (records.rows) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    return module->PickRows(records, rows);
  }
  Records kept = records;
  kept.messages.slices.clear();
  for (const uint32_t row : rows) kept.messages.slices.push_back(records.messages.slices[row]);
  return kept;
}

Result<Records> Revive(std::span<const StoredRecord> stored) {
  Records records;
  for (const StoredRecord& record : stored) HR_TRY(records.messages.Append(record.text));
  if (stored.empty() || stored.front().layout.empty()) return records;
  const std::string& layout = stored.front().layout;
  records.messages.should_be_json = layout == kJsonLayout;
  records.messages.are_lines = layout == kLinesLayout;
  if (records.messages.should_be_json || records.messages.are_lines) return records;
  if (layout.starts_with(kCsvLayoutPrefix)) {
    records.csv_layout = std::make_shared<const std::string>(layout);
    return records;
  }
  HR_ASSIGN(const RowsModule* module, RowsModule::Load());
  HR_ASSIGN(auto rows, module->ReviveRows(records.messages, layout));
  return Records{.rows = std::move(rows)};
}

}  // namespace headrace
