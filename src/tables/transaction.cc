#include "tables/transaction.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>

#include <random>
#include <thread>

#include "core/checkpoint_json.h"
#include "rows/formats/conform.h"
#include "tables/table_schema.h"

namespace headrace {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CommitInfo, id, moves, dead_letters, is_last)
}

namespace headrace::tables {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PartitionField, column, transform)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableLayout, partitions, key, order_by)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PreparedCommit, ticket, pipeline, info, operation, restarts,
                                   is_replay, is_first, layout, dates, splits, audit, is_from_log,
                                   files, changes)

namespace {

constexpr int kMaxAttempts = 200;

/// Why a commit no longer applies, or nothing.
using Refusal = std::optional<Error>;

Error Overtaken(std::string_view what) {
  return Failed("another writer {}", what)
      .Hint(
          "nothing of this commit was kept; if only one is meant to run, stop the other and run "
          "again");
}

/// One try at a commit, on the table as it is now.
class Attempt {
 public:
  Attempt(WriterState& writer, Staging& staging, const PreparedCommit& commit)
      : writer_(writer),
        staging_(staging),
        commit_(commit),
        table_(writer.log.current()),
        note_(writer.note),
        change_{commit.operation, commit.ticket, commit.layout} {}

  Result<Refusal> Plan() {
    const bool has_rows = !commit_.files.empty() || !commit_.changes.empty();
    const bool overwrites = commit_.operation == Operation::kOverwrite && !commit_.is_first;
    const bool is_blank = !table_.exists() || (note_.is_provisional && table_.files.empty());
    PipelineNote& pipeline = note_.pipelines[commit_.pipeline];
    if (commit_.restarts) pipeline.checkpoint.clear();
    if (!Advance(pipeline.checkpoint, commit_.info.moves).ok())
      return Refusal(Overtaken("has delivered the same input to it"));
    pipeline.last_commit = std::max(pipeline.last_commit, commit_.info.id);
    pipeline.dead_letters = commit_.info.dead_letters;
    pipeline.is_rewound = false;
    pipeline.splits = pipeline.dead_letters > 0 ? commit_.splits : std::vector<std::string>();
    if (has_rows && !overwrites && commit_.info.moves.empty()) ++note_.unrepeatable_commits;
    note_.is_provisional = is_blank && !has_rows;
    if (overwrites) {
      note_.tombstones.clear();
      note_.truncated_at.clear();
      pipeline.arrivals.clear();
    } else if (!is_blank || (table_.exists() && !commit_.is_first)) {
      HR_ASSIGN(Refusal refusal, Reconcile());
      if (refusal) return refusal;
      files_ = table_.files;
    }
    note_.key = commit_.layout.key;
    note_.order_by = commit_.layout.order_by;
    note_.dates = commit_.dates;
    return Refusal();
  }

  /// False if another commit came first.
  Result<bool> Run(const ChangeSpool& spool) {
    for (const DataFile& file : commit_.files) HR_TRY(Add(file));
    const Instant oldest = Now() - writer_.tombstone_retention;
    std::erase_if(note_.tombstones, [&](const KeyFile& keys) {
      return writer_.tombstone_retention.count() > 0 &&
             keys.added < oldest.time_since_epoch().count();
    });
    PipelineNote& pipeline = note_.pipelines[commit_.pipeline];
    const MergeTarget target{staging_,
                             change_.layout,
                             writer_.cache,
                             files_,
                             note_,
                             pipeline,
                             AuditColumns::Named(commit_.audit),
                             commit_.is_replay,
                             commit_.is_from_log};
    for (const std::string& path : commit_.changes) {
      HR_ASSIGN(const arrow::RecordBatchVector part, spool.Read(path));
      const std::vector<FilePtr> before = NewFiles();
      HR_TRY(Merge(target, part));
      for (const FilePtr& file : before) {
        if (!files_.contains(file->path)) HR_TRY(staging_.Remove(file->path));
      }
    }
    if (pipeline.dead_letters == 0) pipeline.arrivals.clear();
    change_.added = NewFiles();
    for (const auto& [path, file] : table_.files) {
      if (!files_.contains(path)) change_.removed.push_back(file);
    }
    // Only a race can leave rows in a table whose schema we meant to replace.
    if (commit_.is_first && !table_.files.empty()) change_.operation = Operation::kUpsert;
    HR_TRY(writer_.log.CheckWritable(change_.operation));
    HR_ASSIGN(const bool is_done, writer_.Commit(change_, note_));
    for (const FilePtr& file : change_.added) {
      if (!is_done && std::ranges::count(commit_.files, file->path, &DataFile::path) == 0)
        HR_TRY(staging_.Remove(file->path));
    }
    for (size_t i = 0; is_done && i < recast_.size(); ++i) HR_TRY(staging_.Remove(recast_[i]));
    return is_done;
  }

 private:
  /// Another writer may have made the table, or changed its schema, since we last looked.
  Result<Refusal> Reconcile() {
    const TableLayout& present = table_.layout;
    if (present.partitions != commit_.layout.partitions ||
        (!note_.key.empty() && note_.key != commit_.layout.key)) {
      return Refusal(Overtaken("has given it other partitions or another key"));
    }
    const SchemaPtr& ours = commit_.layout.schema;
    HR_ASSIGN(change_.layout.schema, Evolve(writer_.log, present.schema, *ours));
    needs_recasting_ = !Covers(writer_.log, change_.layout.schema->fields(), ours->fields());
    if (!needs_recasting_) return Refusal();
    // Ids can be mended by writing the files again, but types cannot.
    const auto without_ids = [](const SchemaPtr& schema) {
      return ReplaceTypes(*schema, std::identity())->fields();
    };
    return Covers(writer_.log, without_ids(change_.layout.schema), without_ids(ours))
               ? Refusal()
               : Overtaken("has given one of its columns another type");
  }

  Status Add(const DataFile& file) {
    if (!needs_recasting_) {
      files_[file.path] = std::make_shared<const DataFile>(file);
      return {};
    }
    RollingWriter copy(staging_, change_.layout, file.partition, {});
    HR_TRY(ForEachBatch(writer_.log, commit_.layout, file, commit_.layout.schema,
                        [&](const BatchPtr& rows) -> Status {
                          HR_ASSIGN(const BatchPtr recast, Conform(rows, change_.layout.schema));
                          return copy.Write(recast);
                        }));
    HR_ASSIGN(const std::vector<WrittenFile> written, copy.Finish());
    for (const WrittenFile& each : written) files_[each.file->path] = each.file;
    recast_.push_back(file.path);
    return {};
  }

  std::vector<FilePtr> NewFiles() const {
    std::vector<FilePtr> added;
    for (const auto& [path, file] : files_) {
      if (!table_.files.contains(path)) added.push_back(file);
    }
    return added;
  }

  WriterState& writer_;
  Staging& staging_;
  const PreparedCommit& commit_;
  const Snapshot& table_;
  Note note_;
  Change change_;
  /// What the table is to have.
  std::map<std::string, FilePtr> files_;
  bool needs_recasting_ = false;
  std::vector<std::string> recast_;
};

}  // namespace

Result<std::string> PreparedCommit::ToText() const {
  HR_ASSIGN(const auto schema, FromArrow(arrow::ipc::SerializeSchema(*layout.schema)));
  Json json = *this;
  json["schema"] = arrow::util::base64_encode(std::string_view(*schema));
  return Dump(json);
}

Result<PreparedCommit> PreparedCommit::FromText(const std::string& text) {
  return Guarded("a prepared commit is damaged", [&]() -> Result<PreparedCommit> {
    const Json json = Json::parse(text);
    auto commit = json.get<PreparedCommit>();
    arrow::io::BufferReader schema(arrow::Buffer::FromString(
        arrow::util::base64_decode(json.at("schema").get<std::string>())));
    arrow::ipc::DictionaryMemo none;
    HR_ASSIGN(commit.layout.schema, FromArrow(arrow::ipc::ReadSchema(&schema, &none)));
    return commit;
  });
}

Status WriterState::Refresh() {
  HR_TRY(log.Refresh());
  if (log.current().note == note_id) return {};
  HR_ASSIGN(note, ReadNote(log, log.current().note));
  note_id = log.current().note;
  return {};
}

Result<bool> WriterState::Commit(Change change, Note next) {
  HR_ASSIGN(const auto pending, Staging::Pending(log));
  if (!pending.contains(change.ticket))
    return Failed("the files of a commit were cleared away before it was made");
  std::erase_if(next.tickets, [&](const std::string& ticket) { return !pending.contains(ticket); });
  next.tickets.push_back(change.ticket);
  HR_ASSIGN(change.note, WriteNote(log, next));
  HR_ASSIGN(const bool is_done, log.Commit(change));
  if (!is_done) return false;
  note = std::move(next);
  note_id = change.note;
  return true;
}

Result<std::optional<Error>> CarryOut(WriterState& writer, Staging& staging,
                                      const ChangeSpool& spool, const PreparedCommit& commit) {
  std::random_device random;
  for (int attempts = 0;; ++attempts) {
    HR_TRY(writer.Refresh());
    if (std::ranges::count(writer.note.tickets, commit.ticket) > 0) break;
    Attempt attempt(writer, staging, commit);
    HR_ASSIGN(Refusal refusal, attempt.Plan());
    if (refusal) {
      HR_TRY(staging.Discard());
      return refusal;
    }
    HR_ASSIGN(const bool is_done, attempt.Run(spool));
    if (is_done) break;
    if (attempts == kMaxAttempts)
      return Failed("other writers have got in first {} times in a row", kMaxAttempts)
          .Hint("run again to finish this commit");
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % (5 * (attempts + 1))));
  }
  for (const std::string& path : commit.changes) HR_TRY(staging.Remove(path));
  HR_TRY(staging.Release());
  return Refusal();
}

}  // namespace headrace::tables
