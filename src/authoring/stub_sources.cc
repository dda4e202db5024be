#include "authoring/stub_sources.h"

#include <algorithm>

#include "authoring/json_text.h"
#include "core/rows_module.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

class MemorySource final : public Source {
 public:
  explicit MemorySource(std::vector<Batch> batches) : batches_(std::move(batches)) {}

  Status Open(const SourceStart& /*start*/) override {
    next_ = 0;
    return {};
  }

  /// The batches are in memory already, so cutting them smaller would save nothing.
  Result<std::optional<Batch>> Read(size_t /*max_records*/) override {
    if (next_ == batches_.size()) return std::nullopt;
    return std::optional(batches_[next_++]);
  }

  std::optional<uint64_t> total_bytes() const override {
    uint64_t bytes = 0;
    for (const Batch& batch : batches_) bytes += batch.records.bytes();
    return bytes;
  }

 private:
  std::vector<Batch> batches_;
  size_t next_ = 0;
};

class LimitedSource final : public Source {
 public:
  LimitedSource(Source& source, uint64_t max_records, bool may_reopen)
      : source_(source), limit_(max_records), may_reopen_(may_reopen) {}

  Status Open(const SourceStart& start) override {
    taken_ = 0;
    SourceStart own = start;
    own.may_reopen = start.may_reopen || may_reopen_;
    return source_.Open(own);
  }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    if (taken_ >= limit_) return std::nullopt;
    HR_ASSIGN(std::optional<Batch> batch,
              source_.Read(std::min<uint64_t>(max_records, limit_ - taken_)));
    if (batch) taken_ += batch->size();
    return batch;
  }

  std::optional<uint64_t> total_bytes() const override {
    // A few records do not repay a second lane, however large the source.
    constexpr uint64_t kLargeRecord = 4096;
    const std::optional<uint64_t> bytes = source_.total_bytes();
    return bytes && limit_ < *bytes / kLargeRecord ? limit_ * kLargeRecord : bytes;
  }

 private:
  Source& source_;
  uint64_t limit_;
  bool may_reopen_;
  uint64_t taken_ = 0;
};

}  // namespace

std::unique_ptr<Source> NewMemorySource(std::vector<Batch> batches) {
  return std::make_unique<MemorySource>(std::move(batches));
}

std::vector<StoredRecord> AsTyped(const std::vector<std::string>& texts) {
  const bool is_json = std::ranges::all_of(texts, [](const std::string& text) {
    return Trim(text).starts_with('{') && CanonicalJson(text);
  });
  std::vector<StoredRecord> records;
  records.reserve(texts.size());
  for (const std::string& text : texts)
    records.push_back({text, std::string(is_json ? kJsonLayout : kLinesLayout)});
  return records;
}

Result<std::unique_ptr<Source>> NewMemorySource(std::span<const StoredRecord> records) {
  Batch batch{.split = "input", .split_name = "input"};
  HR_ASSIGN(batch.records, Revive(records));
  for (uint64_t number = 1; number <= records.size(); ++number)
    batch.origins.push_back({.record = number});
  return NewMemorySource(std::vector{std::move(batch)});
}

std::unique_ptr<Source> NewLimitedSource(Source& source, uint64_t max_records, bool may_reopen) {
  return std::make_unique<LimitedSource>(source, max_records, may_reopen);
}

}  // namespace headrace::authoring
