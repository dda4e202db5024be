#include <arrow/api.h>

#include "core/log.h"
#include "core/text.h"
#include "rows/formats/conform.h"
#include "tables/appender.h"
#include "tables/table.h"
#include "tables/transaction.h"

namespace headrace::tables {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    kPathOption,
    {.name = "mode",
     .type = OptionType::kChoice,
     .help = "By default `upsert` if there is a key, and otherwise `append`.",
     .choices = "append|upsert|overwrite"},
    {.name = "key",
     .type = OptionType::kTextList,
     .help = "The columns that identify a row in the whole table."},
    {.name = "order_by",
     .type = OptionType::kText,
     .help = "Of two rows with one key, that with the larger value here wins. By default the later "
             "one does."},
    {.name = "delete_marker",
     .type = OptionType::kText,
     .help = "A column that is true to delete the key. By default `_cdc_deleted` or "
             "`_hoodie_is_deleted`."},
    {.name = "partition_by", .type = OptionType::kTextList, .help = "Columns, or `date(COLUMN)`."},
    {.name = "audit",
     .type = OptionType::kChoice,
     .help =
         "`times` adds `_created_at` and `_updated_at`, and `infoworks` the five `ziw_` columns.",
     .default_value = "none",
     .choices = "none|times|infoworks"},
    {.name = "compression",
     .type = OptionType::kChoice,
     .help = "Of the Parquet files.",
     .default_value = "snappy",
     .choices = kCompressionNames},
    {.name = "file_size",
     .type = OptionType::kSize,
     .help = "Another file is started once one is this large, or in a keyed table once its rows "
             "are a quarter of this in memory.",
     .default_value = "128MiB"},
    {.name = "retention",
     .type = OptionType::kDuration,
     .help = "How long earlier versions stay readable.",
     .default_value = "7d"},
    {.name = "tombstone_retention",
     .type = OptionType::kDuration,
     .help = "How long a delete holds off late updates. By default for ever."},
});

constexpr uint64_t kCommitsBetweenCleanings = 100;
/// An arrival is a split's number and then a record's.
constexpr int kRecordBits = 40;

class TableSink final : public Sink {
 public:
  TableSink(Table table, Options options)
      : table_(std::move(table)),
        options_(std::move(options)),
        writer_{*table_.log},
        overwrites_(options_.Text("mode") == "overwrite") {
    rules_ = {options_.TextList("key"), options_.Text("order_by"), options_.Text("delete_marker")};
    rules_.audit = options_.Text("audit");
    for (const std::string& text : options_.TextList("partition_by"))
      rules_.partitions.push_back(PartitionChoice::Parse(text));
    writer_.limits = {CompressionNamed(options_.Text("compression")), options_.Number("file_size")};
    writer_.tombstone_retention = options_.Duration("tombstone_retention");
  }
  TableSink(const TableSink&) = delete;
  TableSink& operator=(const TableSink&) = delete;
  ~TableSink() override { std::ignore = DiscardUnprepared(); }

  const std::string& id() const override { return table_.id; }
  Resume resume() const override { return Resume::kFromSink; }
  Shape shape() const override { return Shape::kRows; }
  bool is_keyed() const override { return !rules_.key.empty(); }
  bool commits_once() const override { return overwrites_; }
  std::optional<LocalOutput> local_output() const override { return LocalOutput{id()}; }

  Status Probe() override {
    return Exclusively([&]() -> Status {
      HR_TRY(writer_.Refresh());
      HR_TRY(AdoptRules());
      layout_ = overwrites_ || IsBlank() ? TableLayout() : log().current().layout;
      return log().CheckWritable(overwrites_  ? Operation::kOverwrite
                                 : is_keyed() ? Operation::kUpsert
                                              : Operation::kAppend);
    });
  }

  Status Open(const std::string& pipeline) override {
    pipeline_ = pipeline;
    HR_TRY(Probe());
    return Exclusively([&] { return log().Claim(); });
  }

  Result<SinkProgress> Begin(const SinkStart& start) override {
    SinkProgress progress;
    HR_TRY(Exclusively([&]() -> Status {
      HR_TRY(DiscardUnprepared());
      HR_TRY(writer_.Refresh());
      HR_TRY(log().Recover());
      is_replay_ = start.keep_existing;
      replaces_ = overwrites_ && !is_replay_;
      restarts_ = start.reset || replaces_;
      carried_.clear();
      shaper_ = nullptr;
      layout_ = replaces_ || IsBlank() ? TableLayout() : log().current().layout;
      const PipelineNote pipeline = writer_.note.pipelines.contains(pipeline_)
                                        ? writer_.note.pipelines[pipeline_]
                                        : PipelineNote();
      splits_.clear();
      for (size_t i = 0; i < pipeline.splits.size() && !replaces_; ++i)
        splits_.emplace(pipeline.splits[i], i);
      progress = {restarts_ ? Checkpoint() : pipeline.checkpoint, pipeline.last_commit,
                  pipeline.dead_letters, pipeline.is_rewound};
      return {};
    }));
    return progress;
  }

  Result<Encoded> Encode(const Records& records, size_t first_row) override {
    struct Chunk {
      ShapedRows shaped;
      std::string split;
      std::vector<int64_t> arrivals;
    };
    const auto chunk = std::make_shared<Chunk>();
    Encoded encoded;
    if (records.rows) {
      const BatchPtr rows = records.rows->batch()->Slice(static_cast<int64_t>(first_row));
      HR_ASSIGN(const auto shaper, ShaperFor(rows->schema()));
      Result<ShapedRows> shaped = shaper->Shape(*rows, commit_time_, encoded.rejected);
      HR_TRY(table_.Explain(shaped.status()));
      chunk->shaped = std::move(*shaped);
      for (Failure& failure : encoded.rejected) failure.row += first_row;
    }
    if (is_keyed()) {
      encoded.trace = [chunk, first_row](const std::string& split, const auto& record_of) {
        chunk->split = split;
        chunk->arrivals.reserve(chunk->shaped.sources.size());
        for (const uint32_t row : chunk->shaped.sources)
          chunk->arrivals.push_back(static_cast<int64_t>(record_of(first_row + row)));
      };
    }
    encoded.write = [this, chunk] {
      return table_.Explain(Write(chunk->shaped, chunk->split, std::move(chunk->arrivals)));
    };
    return encoded;
  }

  Result<std::string> Prepare(const CommitInfo& info) override {
    std::string text;
    HR_TRY(Exclusively([&]() -> Status {
      for (const auto& [split, move] : info.moves)
        carried_.try_emplace(split, move).first->second.to = move.to;
      // That a file was touched or renamed can wait for a commit with records.
      const bool has_moved = std::ranges::any_of(carried_, [](const auto& entry) {
        return entry.second.from.records != entry.second.to.records;
      });
      const bool is_idle = !staging_ && (!has_moved || replaces_) && log().current().exists() &&
                           (!restarts_ || replaces_);
      // Until some column is known there can be no table, and its checkpoint has to wait.
      if (is_idle || !Layout().schema || Layout().schema->num_fields() == 0) return {};
      HR_TRY(StartStaging());
      PreparedCommit commit{
          staging_->ticket(), pipeline_, info,     operation_,  std::exchange(restarts_, false),
          is_replay_,         is_first_, Layout(), rules_.dates};
      commit.info.moves = std::exchange(carried_, {});
      commit.audit = rules_.audit;
      const auto shaper = shaper_.load();
      commit.is_from_log = shaper && shaper->is_from_log();
      // No row has brought the key into the layout, and not every format records it.
      if (commit.layout.key.empty() && !replaces_)
        std::tie(commit.layout.key, commit.layout.order_by) =
            std::tie(writer_.note.key, writer_.note.order_by);
      commit.splits.resize(info.dead_letters > 0 ? splits_.size() : 0);
      for (const auto& [split, number] : splits_) {
        if (number < commit.splits.size()) commit.splits[number] = split;
      }
      HR_TRY(FinishAppender());
      commit.files = std::exchange(files_, {});
      HR_ASSIGN(commit.changes, spool_->Finish());
      HR_ASSIGN(text, commit.ToText());
      is_prepared_ = true;
      return {};
    }));
    return text;
  }

  Status Commit(const std::string& prepared) override {
    if (prepared.empty()) return {};
    return Exclusively([&]() -> Status {
      HR_ASSIGN(const PreparedCommit commit, PreparedCommit::FromText(prepared));
      if (!staging_ || staging_->ticket() != commit.ticket) return Recover(commit);
      HR_ASSIGN(const std::optional<Error> refusal, CarryOut(writer_, *staging_, *spool_, commit));
      if (refusal) return *refusal;
      spool_.reset();
      staging_.reset();
      commit_time_ = Now();
      // Another writer's columns may have joined ours.
      const SchemaPtr& present = log().current().layout.schema;
      if (layout_.schema && layout_.schema->Equals(*commit.layout.schema) &&
          !present->Equals(*layout_.schema, /*check_metadata=*/true))
        layout_.schema = present;
      HR_TRY(Compact(writer_));
      ++commits_;
      const bool is_due =
          commits_ % kCommitsBetweenCleanings == 0 || commit.info.is_last || commits_ == 1;
      return is_due ? Clean(writer_, options_.Duration("retention")) : Status();
    });
  }

 private:
  TableLog& log() const { return *table_.log; }
  bool IsBlank() const {
    return !log().current().exists() ||
           (writer_.note.is_provisional && log().current().files.empty());
  }
  /// With no rows to tell, the table keeps the layout that it has.
  const TableLayout& Layout() const {
    return layout_.schema || replaces_ ? layout_ : log().current().layout;
  }

  /// Lanes plan for a new schema while one of them commits.
  Status Exclusively(const std::function<Status()>& body) {
    const std::scoped_lock lock(log_mutex_);
    return table_.Explain(Guarded("unexpected failure", body));
  }

  /// A table keeps the key, the order and the partitions that it was given.
  Status AdoptRules() {
    const TableLayout& present = log().current().layout;
    const Note& note = writer_.note;
    const auto adopt = [&](const char* option, std::vector<std::string>& given,
                           const std::vector<std::string>& known) -> Status {
      const auto spelling = [&](const std::string& name) {
        return Lowercase(log().StorableName(name));
      };
      if (given.empty()) given = known;
      if (known.empty() || overwrites_ || std::ranges::equal(given, known, {}, spelling, spelling))
        return {};
      return BadUsage("its `{}` is {}, not {}", option, Join(known, ","), Join(given, ","))
          .At(options_.PlaceOf(option))
          .Hint("only `mode: overwrite` can change that");
    };
    const auto as_list = [](const std::string& name) {
      return name.empty() ? std::vector<std::string>() : std::vector{name};
    };
    std::vector<std::string> order = as_list(rules_.order_by);
    HR_TRY(adopt("key", rules_.key, note.key.empty() ? present.key : note.key));
    HR_TRY(adopt("order_by", order, as_list(note.key.empty() ? present.order_by : note.order_by)));
    rules_.order_by = Join(order, "");
    if (is_keyed() && options_.Text("mode") == "append")
      return BadUsage("`mode: append` would repeat its key, {}", Join(rules_.key, ","))
          .At(options_.PlaceOf("mode"));
    for (const char* option : {"order_by", "delete_marker", "mode"}) {
      const bool needs_key = options_.Has(option) && (option != std::string_view("mode") ||
                                                      options_.Text(option) == "upsert");
      if (needs_key && !is_keyed())
        return BadUsage("`{}: {}` needs a `key`", option, options_.Text(option))
            .At(options_.PlaceOf(option));
    }
    if (is_keyed()) writer_.limits.decoded_bytes = writer_.limits.bytes / 4;

    std::vector<std::string> given;
    std::vector<std::string> known;
    for (const PartitionChoice& choice : rules_.partitions) {
      given.push_back(choice.column);
      if (!choice.date_of.empty()) rules_.dates[choice.column] = choice.date_of;
    }
    known.reserve(present.partitions.size());
    for (const PartitionField& field : present.partitions)
      known.push_back(field.transform.empty()
                          ? field.column
                          : field.column + "_" +
                                (field.transform == "day" ? "date" : field.transform));
    if (!given.empty() && known.empty() && !overwrites_ && !IsBlank()) known = {"nothing"};
    HR_TRY(adopt("partition_by", given, known));
    if (rules_.partitions.empty() || (!overwrites_ && !IsBlank())) {
      rules_.dates = note.dates;
      rules_.partitions.clear();
      rules_.kept_partitions = present.partitions;
    }
    return {};
  }

  Result<std::shared_ptr<const RowShaper>> ShaperFor(const SchemaPtr& schema) {
    if (auto shaper = shaper_.load(); shaper && shaper->input()->Equals(*schema)) return shaper;
    std::shared_ptr<const RowShaper> shaper;
    HR_TRY(Exclusively([&]() -> Status {
      HR_ASSIGN(shaper, RowShaper::Make(log(), rules_, schema, layout_));
      shaper_ = shaper;
      return {};
    }));
    return shaper;
  }

  Status StartStaging() {
    if (staging_) return {};
    is_first_ = !replaces_ && log().current().exists() && IsBlank() &&
                !Layout().schema->Equals(*log().current().layout.schema);
    const bool replaces = (replaces_ || is_first_) && log().current().exists();
    operation_ = replaces || replaces_ ? Operation::kOverwrite
                 : is_keyed()          ? Operation::kUpsert
                                       : Operation::kAppend;
    HR_ASSIGN(staging_, Staging::Begin(log(), operation_, Layout(), writer_.limits));
    spool_ = std::make_unique<ChangeSpool>(*staging_);
    is_prepared_ = false;
    return {};
  }

  Status Write(const ShapedRows& shaped, const std::string& split, std::vector<int64_t> arrivals) {
    const std::scoped_lock lock(log_mutex_);
    const auto number = static_cast<int64_t>(
        is_keyed() ? splits_.try_emplace(split, splits_.size()).first->second : 0);
    if (shaped.sources.empty()) return {};
    HR_TRY(StartStaging());
    if (is_keyed()) {
      for (int64_t& arrival : arrivals) arrival |= number << kRecordBits;
      arrow::FieldVector fields = shaped.rows->schema()->fields();
      arrow::ArrayVector columns = shaped.rows->columns();
      fields.insert(fields.end(), ChangeFields().begin(), ChangeFields().end());
      columns.insert(columns.end(), shaped.controls.begin(), shaped.controls.end());
      columns.push_back(std::make_shared<arrow::Int64Array>(
          shaped.rows->num_rows(), arrow::Buffer::FromVector(std::move(arrivals))));
      return spool_->Add(arrow::RecordBatch::Make(arrow::schema(std::move(fields)),
                                                  shaped.rows->num_rows(), std::move(columns)));
    }
    if (appender_ && appender_->schema() != layout_.schema) HR_TRY(FinishAppender());
    if (!appender_) appender_ = std::make_unique<Appender>(*staging_, layout_);
    HR_ASSIGN(const BatchPtr rows, Conform(shaped.rows, layout_.schema));
    return appender_->Add(rows);
  }

  Status FinishAppender() {
    if (!appender_) return {};
    HR_ASSIGN(const std::vector<FilePtr> written, std::exchange(appender_, nullptr)->Finish());
    for (const FilePtr& file : written) files_.push_back(*file);
    return {};
  }

  Status DiscardUnprepared() {
    appender_.reset();
    spool_.reset();
    files_.clear();
    const std::unique_ptr<Staging> staging = std::move(staging_);
    return staging && !is_prepared_ ? staging->Discard() : Status();
  }

  /// Finishes a commit that another process decided.
  Status Recover(const PreparedCommit& commit) {
    HR_ASSIGN(const auto pending, Staging::Pending(log()));
    if (!pending.contains(commit.ticket)) return {};
    HR_TRY(writer_.Refresh());
    Staging staging(log(), commit.ticket, writer_.limits);
    if (std::ranges::count(writer_.note.tickets, commit.ticket) == 0) {
      std::vector<std::string> needed = commit.changes;
      for (const DataFile& file : commit.files) needed.push_back(file.path);
      HR_ASSIGN(const size_t found, staging.RemoveStrays(needed));

      // The table's checkpoint has not moved, so the input will be read again.
      if (found < needed.size() || !log().IsReserved(commit.ticket)) return staging.Discard();
    }
    HR_ASSIGN(const std::optional<Error> refusal,
              CarryOut(writer_, staging, ChangeSpool(staging), commit));
    if (refusal)
      Log("note: a commit to {} that was cut short no longer applies: {}", id(), refusal->message);
    return {};
  }

  Table table_;
  Options options_;
  WriteRules rules_;
  WriterState writer_;
  bool overwrites_;
  std::string pipeline_;
  std::atomic<std::shared_ptr<const RowShaper>> shaper_;
  std::atomic<Instant> commit_time_ = Now();

  std::mutex log_mutex_;  // Guards the log, and:
  TableLayout layout_;
  bool is_replay_ = false;
  bool replaces_ = false;
  bool restarts_ = false;
  Moves carried_;
  std::map<std::string, size_t> splits_;
  uint64_t commits_ = 0;

  // The commit in hand:
  std::unique_ptr<Staging> staging_;
  Operation operation_ = Operation::kAppend;
  bool is_first_ = false;
  bool is_prepared_ = false;
  std::unique_ptr<ChangeSpool> spool_;
  std::unique_ptr<Appender> appender_;
  std::vector<DataFile> files_;
};

template <size_t kFormat>
Component<Sink> SinkComponent() {
  static const TableFormat& format = TableFormats()[kFormat];
  static const std::string kSummary =
      fmt::format("Appends to, upserts into or overwrites a {} table.", format.title);
  static const std::vector<Option> kAll = [] {
    std::vector<Option> all(kOptions.begin(), kOptions.end());
    all.insert(all.end(), format.options.begin(), format.options.end());
    return all;
  }();
  const auto make = [](const Options& options) -> Result<std::unique_ptr<Sink>> {
    HR_ASSIGN(Table table, Table::Open(format, options));
    return std::make_unique<TableSink>(std::move(table), options);
  };
  return {format.name, kSummary, kAll, make};
}

}  // namespace

std::vector<Component<Sink>> TableSinkComponents() {
  return {SinkComponent<0>(), SinkComponent<1>(), SinkComponent<2>()};
}

}  // namespace headrace::tables
