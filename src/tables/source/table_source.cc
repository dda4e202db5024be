#include <arrow/api.h>

#include <deque>

#include "core/log.h"
#include "core/text.h"
#include "net/url.h"
#include "rows/formats/conform.h"
#include "tables/notes.h"
#include "tables/source/difference.h"
#include "tables/source/table_cursor.h"

namespace headrace::tables {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    kPathOption,
    {.name = "commit",
     .type = OptionType::kText,
     .help = "Reads the table as this commit left it. `headrace table history` lists them."},
    {.name = "deletes",
     .type = OptionType::kBoolean,
     .help = "Whether an incremental run from a keyed table gives deleted rows too, and marks "
             "every row with `_cdc_deleted`.",
     .default_value = "true"},
});

/// What a cursor may keep of the way to its table.
std::map<std::string, std::string> PublicOptions(const TableFormat& format,
                                                 const Options& options) {
  std::map<std::string, std::string> kept;
  if (options.Has("path"))
    kept["path"] = IsRemote(options.Text("path")) ? options.Text("path")
                                                  : Canonical(options.Path("path")).native();
  for (const Option& option : format.options) {
    const Setting& setting = options.Nested(option.name);
    if (options.Has(option.name) && option.type == OptionType::kText &&
        !setting.is_from_environment && MaskUrl(setting.text) == setting.text)
      kept[std::string(option.name)] = setting.text;
  }
  return kept;
}

/// The table is one split, whose records are the rows of one Difference after another.
class TableSource final : public Source {
 public:
  TableSource(const TableFormat& format, Options options, Table table)
      : format_(format), options_(std::move(options)), table_(std::move(table)) {}

  Status Check(const std::vector<LocalOutput>& outputs) override {
    if (std::ranges::count(outputs, fs::path(table_.id), &LocalOutput::path) > 0) {
      return BadUsage("{} is both input and output of this run", DisplayPath(table_.id))
          .Hint("write to another table");
    }
    HR_TRY(table_.Explain(log().Refresh()));
    // Settled here, so that every Open gives the same rows.
    Result<Snapshot> target = SnapshotAt(log(), options_.Text("commit"));
    HR_TRY(table_.Explain(target.status()));
    target_ = std::move(*target);
    return {};
  }

  Shape shape() const override { return Shape::kRows; }

  Status Open(const SourceStart& start) override { return table_.Explain(Plan(start)); }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    if (stretches_.empty()) return std::nullopt;
    Result<Batch> batch = NextBatch(max_records);
    HR_TRY(table_.Explain(batch.status()));
    return std::optional(std::move(*batch));
  }

  std::optional<uint64_t> total_bytes() const override { return total_bytes_; }

 private:
  struct Stretch {
    TableCursor cursor;
    std::unique_ptr<Difference> rows;
    /// The table's columns are only stand-ins, which must not pass to a sink.
    bool is_provisional = false;
    /// Rows are read one batch ahead, so that the last of them carry the finished cursor.
    BatchPtr ahead{};
    uint64_t bytes_counted = 0;
  };

  TableLog& log() const { return *table_.log; }

  Status Plan(const SourceStart& start) {
    stretches_.clear();
    total_bytes_ = 0;
    is_resumable_ = start.resumable;
    TableCursor next{.format = std::string(format_.name),
                     .options = PublicOptions(format_, options_),
                     .to = CommitMark::Of(target_),
                     .has_deletes = start.resumable && options_.Boolean("deletes")};
    split_ = FindSplit(start.furthest, next);
    if (!start.furthest.contains(split_)) return AddStretch(std::move(next));

    HR_ASSIGN(TableCursor last, Earliest(start));
    if (const Status resumable = last.CheckResumable(log()); !resumable.ok()) {
      return Error(resumable.error())
          .Hint(
              "--reset reads all of it again, which suits an empty sink; a keyed one would keep "
              "the rows that were deleted meanwhile");
    }
    HR_TRY(CheckNotBefore(last.to.commit));
    if (!start.quiet) {
      Log("resuming {} {} commit {}", DisplayPath(table_.id),
          last.is_finished ? "after" : fmt::format("at row {} of", WithCommas(last.done + 1)),
          last.to.commit);
    }
    next.from = last.to;
    last.options = next.options;
    records_ = last.base + last.done;
    if (!last.is_finished) HR_TRY(AddStretch(std::move(last)));
    return next.from == next.to ? Status() : AddStretch(std::move(next));
  }

  /// A table that was moved or copied goes on where it was, since it is known by its files.
  std::string FindSplit(const Checkpoint& checkpoint, const TableCursor& wanted) {
    records_ = 0;
    std::string own = std::string(TableCursor::kSplitPrefix) + Fingerprint(table_.id);
    if (checkpoint.contains(own)) return own;
    for (const auto& [split, position] : checkpoint) {
      if (!split.starts_with(TableCursor::kSplitPrefix)) continue;
      const Result<TableCursor> cursor = TableCursor::From(position);
      if (!cursor.ok() || cursor->format != wanted.format) continue;
      if (cursor->options == wanted.options) return split;
      const Result<Snapshot> same = cursor->to.Find(log());
      if (same.ok() && !same->files.empty()) return split;
    }
    return own;
  }

  /// Where the sink that has least stands. Rows are numbered along the commits that were read, so
  /// all the sinks must be on one stretch, as they are after a commit that reached only some.
  Result<TableCursor> Earliest(const SourceStart& start) const {
    HR_ASSIGN(TableCursor cursor, TableCursor::From(start.furthest.at(split_)));
    const auto resume = start.resume.find(split_);
    if (resume != start.resume.end() && resume->second == start.furthest.at(split_)) return cursor;
    TableCursor least{.is_finished = true};
    if (resume != start.resume.end()) {
      HR_ASSIGN(least, TableCursor::From(resume->second));
    }
    const bool is_within =
        least.from == cursor.from && least.to == cursor.to && least.base == cursor.base;
    const bool is_at_start =
        least.is_finished && least.to == cursor.from && least.base + least.done == cursor.base;
    if (!is_within && !is_at_start) {
      return BadUsage("the sinks have had different commits of it")
          .Hint("give each sink a pipeline of its own");
    }
    cursor.done = is_within ? least.done : 0;
    cursor.is_finished = false;
    return cursor;
  }

  /// Going back and then forward again would repeat rows.
  Status CheckNotBefore(const std::string& read) const {
    if (!options_.Has("commit")) return {};
    HR_ASSIGN(const std::vector<CommitRecord> history, log().History());
    const auto place = [&](const std::string& commit) {
      return std::ranges::find(history, commit, &CommitRecord::commit);
    };
    if (place(target_.commit) >= place(read)) return {};
    return BadUsage("the sink already has commit {}, which is later than {}", read, target_.commit)
        .At(options_.PlaceOf("commit"));
  }

  Status AddStretch(TableCursor cursor) {
    HR_ASSIGN(const Snapshot from, cursor.from.Find(log()));
    HR_ASSIGN(const Snapshot to,
              cursor.to == CommitMark::Of(target_) ? target_ : cursor.to.Find(log()));
    HR_ASSIGN(const Note note, ReadNote(log(), to.note));
    std::vector<std::string> key;
    if (cursor.has_deletes) key = note.key.empty() ? to.layout.key : note.key;
    HR_ASSIGN(auto rows, Difference::Between(log(), from, to, key));
    rows->Skip(cursor.done);
    total_bytes_ += rows->total_bytes();
    stretches_.push_back({std::move(cursor), std::move(rows), note.is_provisional});
    return {};
  }

  Result<Batch> NextBatch(size_t max_records) {
    Stretch& stretch = stretches_.front();
    TableCursor& cursor = stretch.cursor;
    if (!stretch.ahead) {
      cursor.base = records_ - cursor.done;
      HR_ASSIGN(stretch.ahead, stretch.rows->Next());
    }
    Batch batch{.split = split_, .split_name = DisplayPath(table_.id)};
    if (stretch.ahead) {
      BatchPtr rows = stretch.ahead->Slice(0, static_cast<int64_t>(max_records));
      HR_ASSIGN(stretch.ahead, rows->num_rows() < stretch.ahead->num_rows()
                                   ? stretch.ahead->Slice(rows->num_rows())
                                   : stretch.rows->Next());
      batch.origins.resize(rows->num_rows());
      for (Origin& origin : batch.origins) origin.record = ++records_;
      batch.records = ToRecords(std::move(rows));
    } else if (!stretch.is_provisional) {
      // No rows still tell the columns.
      const BatchPtr nothing =
          arrow::RecordBatch::Make(arrow::schema(arrow::FieldVector()), 0, arrow::ArrayVector());
      HR_ASSIGN(BatchPtr rows, Conform(nothing, stretch.rows->schema()));
      batch.records = ToRecords(std::move(rows));
    }
    cursor.done += batch.size();
    cursor.is_finished = !stretch.ahead;
    batch.end = is_resumable_ ? cursor.ToPosition()
                              : Position{cursor.is_finished ? Position::kAllRecords : records_};
    batch.source_bytes =
        std::max(stretch.rows->bytes_read(), stretch.bytes_counted) - stretch.bytes_counted;
    stretch.bytes_counted += batch.source_bytes;
    if (cursor.is_finished) stretches_.pop_front();
    return batch;
  }

  const TableFormat& format_;
  Options options_;
  Table table_;
  Snapshot target_;

  bool is_resumable_ = false;
  std::string split_;
  /// The rest of one that was cut short, and one that leads to `target_`.
  std::deque<Stretch> stretches_;
  uint64_t records_ = 0;
  uint64_t total_bytes_ = 0;
};

template <size_t kIndex>
Component<Source> ComponentOf() {
  const TableFormat& format = TableFormats()[kIndex];
  static const std::string kSummary = fmt::format(
      "Reads a table in the {} format: its rows, or what has changed since the last run.",
      format.title);
  static const std::vector<Option> kAllOptions = [&] {
    std::vector<Option> all(kOptions.begin(), kOptions.end());
    all.insert(all.end(), format.options.begin(), format.options.end());
    return all;
  }();
  return {format.name, kSummary, kAllOptions,
          [](const Options& options) -> Result<std::unique_ptr<Source>> {
            HR_ASSIGN(Table table, Table::Open(TableFormats()[kIndex], options));
            return std::make_unique<TableSource>(TableFormats()[kIndex], options, std::move(table));
          }};
}

}  // namespace

std::vector<Component<Source>> TableSourceComponents() {
  return {ComponentOf<0>(), ComponentOf<1>(), ComponentOf<2>()};
}

}  // namespace headrace::tables
