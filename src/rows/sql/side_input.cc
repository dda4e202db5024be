#include "rows/sql/side_input.h"

#include <arrow/api.h>

#include "connectors/files/files.h"
#include "connectors/files/listing.h"
#include "core/limits.h"
#include "core/log.h"
#include "rows/columns/columns.h"
#include "storage/locations.h"

namespace headrace::sql {
namespace {

constexpr std::chrono::seconds kTimeBetweenLooks(1);
constexpr std::chrono::seconds kTimeBetweenListings(15);

Error BadRow(const Batch& batch, const Origin& origin, Error error) {
  error.message = "a query's input must be whole, but " + error.message;
  return std::move(error).At({batch.split_name, static_cast<int>(origin.line)});
}

/// Takes all of `source` through `step`, if there is one, to `table`, if there is one.
Status ReadAll(Source& source, Step* step, SpooledTable* table) {
  HR_TRY(source.Open({.may_reopen = true, .quiet = table == nullptr}));
  std::unique_ptr<StepWorker> worker;
  if (step != nullptr) {
    HR_ASSIGN(worker, step->NewWorker());
  }
  for (;;) {
    HR_ASSIGN(const std::optional<Batch> batch, source.Read(kBatchRecords));
    if (!batch) return {};
    if (!batch->unreadable.empty())
      return BadRow(*batch, batch->unreadable[0].origin, batch->unreadable[0].error);
    if (batch->size() == 0 && !batch->records.rows && !batch->records.csv_layout) continue;
    StepOutput output{worker ? Records() : batch->records};
    if (worker) HR_TRY(worker->Process(batch->records, output, [] { return Status(); }));
    if (!output.failures.empty())
      return BadRow(*batch, batch->origins[output.failures[0].row], output.failures[0].error);
    if (table != nullptr) HR_TRY(table->Append(*output.records.rows->batch()));
  }
}

}  // namespace

Result<std::unique_ptr<SideInput>> SideInput::Open(Setting setting) {
  const std::string name = setting.key;
  if (setting.form == Setting::Form::kText) {
    Setting path = setting;
    path.key = "path";
    setting = {.form = Setting::Form::kMap, .children = {path}, .place = path.place};
  }
  std::erase_if(setting.children,
                [](const Setting& child) { return child.key == "type" && child.text == "file"; });
  HR_ASSIGN(Options options, Options::Parse(FileSourceComponent().options, setting,
                                            fmt::format("the input `{}`", name)));
  std::unique_ptr<SideInput> input(new SideInput(name, std::move(options)));
  HR_TRY(input->CheckedSource());
  return input;
}

Result<std::unique_ptr<Source>> SideInput::CheckedSource() const {
  HR_ASSIGN(std::unique_ptr<Source> source, FileSourceComponent().make(options_));
  HR_TRY(source->Check({}));
  HR_TRY(source->RequireInput());
  return source;
}

Result<std::shared_ptr<const SpooledTable>> SideInput::Read() const {
  HR_ASSIGN(const auto source, CheckedSource());
  SchemaPtr declared;
  if (source->declared_schema() != nullptr) {
    HR_ASSIGN(declared, LoadSchema(*source->declared_schema()));
  }
  std::unique_ptr<Step> step;
  if (source->shape() != Shape::kRows) {
    step = NewToRowsStep({.from = source->shape(), .declared = declared});
  } else if (declared) {
    step = NewDeclaredColumnsStep(declared, name_, options_.PlaceOf("schema"));
  }
  if (Learner* learner = step ? step->learner() : nullptr) {
    learner->SetMode(Learner::Mode::kLearn);
    HR_TRY(ReadAll(*source, step.get(), nullptr));
    learner->SetMode(Learner::Mode::kFinal);
  }
  auto table = std::make_shared<SpooledTable>();
  HR_TRY(ReadAll(*source, step.get(), table.get()));
  if (table->schema()) return table;
  HR_ASSIGN(const BatchPtr none,
            EmptyBatch(declared ? declared : arrow::schema(arrow::FieldVector())));
  HR_TRY(table->Append(*none));
  return table;
}

std::string SideInput::Stamp() const {
  Archives archives;
  const Result<fs::path> path = LocationOf(options_, "path");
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

Result<std::shared_ptr<const SpooledTable>> SideInput::Rows() {
  const std::scoped_lock lock(mutex_);
  if (rows_ && std::chrono::steady_clock::now() - looked_ <
                   (IsRemote(options_.Text("path")) ? kTimeBetweenListings : kTimeBetweenLooks))
    return rows_;
  const std::string earlier = std::exchange(stamp_seen_, Stamp());
  if (!rows_ || (stamp_seen_ == earlier && stamp_seen_ != stamp_read_ && !stamp_seen_.empty())) {
    stamp_read_ = stamp_seen_;
    Result<std::shared_ptr<const SpooledTable>> fresh = Read();
    if (!rows_) HR_TRY(fresh);
    if (!fresh.ok())
      Log("warning: keeping the earlier rows of `{}`: {}", name_, fresh.error().ToString());
    if (fresh.ok()) rows_ = *fresh;
  }
  looked_ = std::chrono::steady_clock::now();
  return rows_;
}

}  // namespace headrace::sql
