#include "rows/sql/side_table.h"

#include "connectors/files/listing.h"
#include "core/log.h"
#include "storage/locations.h"

namespace headrace::sql {
namespace {

constexpr std::chrono::seconds kTimeBetweenLooks(1);
constexpr std::chrono::seconds kTimeBetweenListings(15);

}  // namespace

Result<std::shared_ptr<const SpooledTable>> SideTable::Read() const {
  auto table = std::make_shared<SpooledTable>();
  HR_TRY(input_->Read([&](const BatchPtr& batch) { return table->Append(*batch); }));
  return table;
}

std::string SideTable::Stamp() const {
  Archives archives;
  const Result<fs::path> path = LocationOf(input_->options(), "path");
  const Result<Listing> listing =
      path.ok() ? ListInput(*path, Format::kText, {}, archives) : path.status();
  std::string stamp;
  for (const InputFile& file : listing.ok() ? listing->files : std::vector<InputFile>()) {
    if (!file.tag.empty()) stamp += fmt::format("{} {}\n", file.path.native(), file.tag);
    struct stat info{};
    if (stat(ArchiveHolding(file.path).value_or(file.path).c_str(), &info) != 0 ||
        !S_ISREG(info.st_mode))
      continue;
    stamp += fmt::format("{} {} {} {}.{}\n", file.path.native(), info.st_ino, info.st_size,
                         info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
  }
  return stamp;
}

Result<std::shared_ptr<const SpooledTable>> SideTable::Rows() {
  const std::scoped_lock lock(mutex_);
  if (rows_ &&
      std::chrono::steady_clock::now() - looked_ <
          (IsRemote(input_->options().Text("path")) ? kTimeBetweenListings : kTimeBetweenLooks))
    return rows_;
  const std::string earlier = std::exchange(stamp_seen_, Stamp());
  if (!rows_ || (stamp_seen_ == earlier && stamp_seen_ != stamp_read_ && !stamp_seen_.empty())) {
    stamp_read_ = stamp_seen_;
    Result<std::shared_ptr<const SpooledTable>> fresh = Read();
    if (!rows_) HR_TRY(fresh);
    if (!fresh.ok())
      Log("warning: keeping the earlier rows of `{}`: {}", name(), fresh.error().ToString());
    if (fresh.ok()) rows_ = *fresh;
  }
  looked_ = std::chrono::steady_clock::now();
  return rows_;
}

}  // namespace headrace::sql
