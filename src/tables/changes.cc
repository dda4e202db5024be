#include "tables/changes.h"

#include <arrow/api.h>
#include <arrow/io/file.h>
#include <arrow/ipc/writer.h>
#include <fcntl.h>

#include "rows/formats/conform.h"
#include "tables/appender.h"

namespace headrace::tables {
namespace {

constexpr size_t kPartBytes = size_t{96} << 20;

}  // namespace

struct ChangeSpool::Part {
  std::unique_ptr<Upload> upload;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer;
};

ChangeSpool::~ChangeSpool() = default;

Status ChangeSpool::Add(const BatchPtr& changes) {
  if (open_ && (last_bytes_ >= kPartBytes || !changes->schema()->Equals(*last_.back()->schema())))
    HR_TRY(ClosePart());
  if (!open_) {
    last_.clear();
    last_bytes_ = 0;
    auto part = std::make_shared<Part>();
    HR_ASSIGN(part->upload, staging_.log().store()->Create(
                                paths_.emplace_back(staging_.PrivatePath("changes", ".arrows"))));
    HR_ASSIGN(const auto output, FromArrow(arrow::io::FileOutputStream::Open(
                                     fcntl(part->upload->file().fd(), F_DUPFD_CLOEXEC, 0))));
    HR_ASSIGN(part->writer, FromArrow(arrow::ipc::MakeStreamWriter(output, changes->schema())));
    open_ = std::move(part);
  }
  last_.push_back(changes);
  last_bytes_ += SizeOf(*changes);
  const arrow::Status written = open_->writer->WriteRecordBatch(*changes);
  return written.ok() ? Status() : SystemError("write", open_->upload->file().name());
}

Status ChangeSpool::ClosePart() {
  const std::shared_ptr<Part> part = std::exchange(open_, nullptr);
  if (!part->writer->Close().ok()) return SystemError("write", part->upload->file().name());
  return part->upload->Finish();
}

Result<std::vector<std::string>> ChangeSpool::Finish() {
  if (open_) HR_TRY(ClosePart());
  return paths_;
}

Result<arrow::RecordBatchVector> ChangeSpool::Read(const std::string& path) const {
  if (!paths_.empty() && path == paths_.back()) return last_;
  HR_ASSIGN(const ArrowInput input, OpenInput(staging_.log(), path));
  HR_ASSIGN(const auto stream, OpenIpc(input));
  for (arrow::RecordBatchVector batches;;) {
    HR_ASSIGN(BatchPtr batch, stream->Next());
    if (!batch) return batches;
    batches.push_back(std::move(batch));
  }
}

int Compare(const Rank& a, const Rank& b) {
  const int by_position =
      a.position.empty() || b.position.empty() ? 0 : a.position.compare(b.position);
  // A delete has only what its row had, or even zeros, where the ordering value would be.
  if (by_position != 0 && (a.is_delete || b.is_delete)) return by_position;
  const int by_order = a.order.empty() || b.order.empty() ? 0 : a.order.compare(b.order);
  return by_order != 0 ? by_order : by_position;
}

Result<Changes> Changes::Reduce(const arrow::RecordBatchVector& batches, const SchemaPtr& schema,
                                const std::string& truncated_at, bool is_from_log) {
  HR_ASSIGN(const BatchPtr all, Concatenate(batches));
  arrow::FieldVector fields = all->schema()->fields();
  arrow::ArrayVector columns = all->columns();
  Changes changes;
  changes.controls_.assign(columns.end() - kControlCount, columns.end());
  fields.resize(fields.size() - kControlCount);
  columns.resize(fields.size());
  HR_ASSIGN(
      changes.rows,
      Conform(arrow::RecordBatch::Make(arrow::schema(fields), all->num_rows(), columns), schema));
  changes.keys = EncodedValues(changes.controls_[kKey]);
  changes.orders_ = EncodedValues(changes.controls_[kOrder]);
  if (is_from_log)
    changes.positions_ = std::dynamic_pointer_cast<arrow::StringArray>(
        changes.rows->GetColumnByName(std::string(kPositionColumn)));
  changes.kinds_ = changes.controls_[kKind]->data()->GetValues<ChangeKind>(1);
  changes.arrivals_ = changes.controls_[kArrival]->data()->GetValues<int64_t>(1);
  changes.FindWinners(truncated_at);
  return changes;
}

/// A change that comes late can still have the value that a newer one left unchanged.
void Changes::Interpose(uint32_t late, uint32_t newer) {
  for (; unchanged().IsValid(newer); newer = beaten[newer]) {
    if (beaten[newer] != KeyIndex::kAbsent && Compare(RankOf(late), RankOf(beaten[newer])) < 0)
      continue;
    beaten[late] = std::exchange(beaten[newer], late);
    return;
  }
}

void Changes::FindWinners(const std::string& truncated_at) {
  const auto count = static_cast<uint32_t>(rows->num_rows());
  std::string_view floor = truncated_at;
  uint32_t last_truncate = 0;
  for (uint32_t row = 0; row < count; ++row) {
    if (kinds_[row] != ChangeKind::kTruncate || RankOf(row).position < floor) continue;
    truncate = floor = RankOf(row).position;
    last_truncate = row;
  }
  index_.emplace(keys, count);
  beaten.assign(count, KeyIndex::kAbsent);
  std::vector<bool> is_winner(count);
  for (uint32_t row = 0; row < count; ++row) {
    index_->Prefetch(keys, row);
    const Rank rank = RankOf(row);
    const int since_truncate =
        rank.position.empty() || (floor.empty() && !truncate) ? 0 : rank.position.compare(floor);
    if (kinds_[row] == ChangeKind::kTruncate || since_truncate < 0 ||
        (since_truncate == 0 && row < last_truncate))
      continue;
    uint32_t& winner = index_->Slot(keys[row]);
    if (winner != KeyIndex::kAbsent) {
      const int verdict = Compare(rank, RankOf(winner));
      if (verdict < 0 || (verdict == 0 && arrival(row) < arrival(winner))) {
        Interpose(row, winner);
        continue;
      }
      is_winner[winner] = false;
    }
    beaten[row] = std::exchange(winner, row);
    is_winner[row] = true;
  }
  for (uint32_t row = 0; row < count; ++row) {
    if (is_winner[row]) winners.push_back(row);
  }
}

}  // namespace headrace::tables
