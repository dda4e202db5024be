#include <set>

#include "connectors/files/archives.h"
#include "connectors/files/file_opener.h"
#include "connectors/files/recognition.h"
#include "core/log.h"
#include "core/text.h"
#include "tables/commands/commands.h"
#include "tables/notes.h"
#include "tables/source/file_rows.h"
#include "tables/source/table_cursor.h"
#include "tables/transaction.h"

namespace headrace::tables {
namespace {

/// Finds out whether the input that a restore rewinds could be read again.
class InputCheck {
 public:
  explicit InputCheck(const std::string& encoding) : opener_(encoding, {}) {}

  /// For the user: what will be read again, and what could not be.
  const std::vector<std::string>& rewinds() const { return rewinds_; }
  const std::vector<std::string>& problems() const { return problems_; }

  Status Compare(const Note& now, const Note& then) {
    if (now.unrepeatable_commits != then.unrepeatable_commits)
      problems_.emplace_back(
          "rows have since come from a pipe or from dead letters, and no source can give them "
          "again");
    for (const auto& [name, pipeline] : now.pipelines) {
      const auto earlier = then.pipelines.find(name);
      HR_TRY(Compare(pipeline.checkpoint,
                     earlier == then.pipelines.end() ? Checkpoint() : earlier->second.checkpoint));
    }
    return {};
  }

 private:
  Status Compare(const Checkpoint& now, const Checkpoint& then) {
    Checkpoint files;
    /// The path of each file that is rewound, by split.
    std::map<std::string, std::string> missing;
    for (const auto& [split, position] : now) {
      const Position earlier = then.contains(split) ? then.at(split) : Position();
      const Result<FileCursor> file = FileCursor::From(position);
      if (file.ok()) files[split] = position;
      const bool is_table = split.starts_with(TableCursor::kSplitPrefix);
      if (is_table ? position == earlier : position.records <= earlier.records) continue;
      std::string name = split;
      if (file.ok()) {
        name = missing[split] = file->path;
      } else if (is_table) {
        HR_ASSIGN(const TableCursor cursor,
                  TableCursor::From(then.contains(split) ? earlier : position));
        HR_ASSIGN(name, CheckTable(cursor, position));
      } else {
        problems_.push_back(
            fmt::format("there is no telling whether {} still has its records", split));
      }
      if (position.records > earlier.records)
        rewinds_.push_back(fmt::format(
            "{} of {}", Count(position.records - earlier.records, "record"), DisplayPath(name)));
    }
    for (const bool is_renamed : {false, true}) HR_TRY(StrikeOffFound(files, is_renamed, missing));
    for (const auto& [split, path] : missing)
      problems_.push_back(fmt::format("{} is gone or has changed", DisplayPath(path)));
    return {};
  }

  /// Returns the table's name. `latest` knows best where it is.
  Result<std::string> CheckTable(const TableCursor& cursor, const Position& latest) {
    HR_ASSIGN(const TableCursor way, TableCursor::From(latest));
    Setting settings{.form = Setting::Form::kMap};
    for (const auto& [key, text] : way.options)
      settings.children.push_back({.form = Setting::Form::kText, .key = key, .text = text});
    const Result<Table> table = OpenTable(way.format, settings);
    const Status status =
        table.ok() ? table->Explain(cursor.CheckResumable(*table->log)) : table.status();
    if (!status.ok()) problems_.push_back(status.error().message);
    return table.ok() ? table->id : "a table";
  }

  /// Looks at the files of those names or, for renamed ones, at all that are beside them.
  Status StrikeOffFound(const Checkpoint& files, bool is_renamed,
                        std::map<std::string, std::string>& missing) {
    std::set<fs::path> places;
    for (const auto& [split, path] : missing)
      places.insert(is_renamed ? fs::path(path).parent_path() : fs::path(path));
    const std::set<fs::path> paths = is_renamed ? FilesIn(places) : places;
    const OpenReader open = [&](const InputFile& input) -> Result<std::unique_ptr<BatchReader>> {
      HR_ASSIGN(File file, opener_.archives().OpenFile(input.path));
      return opener_.Open(std::move(file), input.format, /*resumable=*/true);
    };
    // A cursor does not name its format, and these two readers verify any text and any binary file.
    for (const Format format : {Format::kJson, Format::kAvro}) {
      if (missing.empty()) return {};
      std::vector<InputFile> inputs;
      for (const fs::path& path : paths) {
        const auto reader = open({path, format, 0});
        if (reader.ok() && (*reader)->Head().ok()) inputs.push_back({path, format, 0});
      }
      HR_ASSIGN(const std::vector<Recognition> found, Recognise(inputs, files, open));
      for (const Recognition& each : found) missing.erase(each.split);
    }
    return {};
  }

  /// A folder that cannot be listed has nothing to offer.
  static std::set<fs::path> FilesIn(const std::set<fs::path>& folders) {
    std::set<fs::path> paths;
    for (const fs::path& folder : folders) {
      const auto store = OpenStore(folder);
      const auto entries = store.ok() ? (*store)->List("", {}) : store.status();
      if (!entries.ok()) continue;
      // Pipes and devices have no size, and opening one could block.
      for (const StoredEntry& entry : *entries) {
        if (entry.size > 0) paths.insert(folder / entry.path);
      }
    }
    return paths;
  }

  FileOpener opener_;
  std::vector<std::string> rewinds_;
  std::vector<std::string> problems_;
};

/// Makes the rows and the note those of `target`.
Status CommitRestore(WriterState& writer, const Snapshot& target, Note note) {
  TableLog& log = writer.log;
  // A writer that was cut short must still learn that its commit was made.
  note.tickets = writer.note.tickets;
  for (const auto& [name, present] : writer.note.pipelines) {
    PipelineNote& earlier = note.pipelines[name];
    earlier.is_rewound =
        earlier.is_rewound || present.is_rewound || earlier.checkpoint != present.checkpoint;
  }
  Change change{.operation = Operation::kRestore,
                .layout = target.layout,
                .removed = FilesOnlyIn(log.current(), target)};
  if (!note.key.empty())
    std::tie(change.layout.key, change.layout.order_by) = std::tie(note.key, note.order_by);
  HR_ASSIGN(const auto staging,
            Staging::Begin(log, change.operation, change.layout, writer.limits));
  change.ticket = staging->ticket();
  for (FilePtr& file : FilesOnlyIn(target, log.current())) {
    if (!log.can_add_again()) {
      if (file->rows == 0) continue;
      HR_ASSIGN(file, CopyRows(log, change.layout, change.ticket, {&file, 1}, {}));
      staging->Track(file->path);
    }
    change.added.push_back(std::move(file));
  }
  HR_ASSIGN(const bool is_done, writer.Commit(std::move(change), std::move(note)));
  if (is_done) return staging->Release();
  HR_TRY(staging->Discard());
  return Failed("another writer committed meanwhile, so nothing was restored")
      .Hint("stop it, and try again");
}

}  // namespace

Status Restore(TableLog& log, const TableRequest& request) {
  HR_TRY(log.CheckWritable(Operation::kRestore));
  if (!request.dry_run) HR_TRY(log.Claim());
  WriterState writer{log};
  HR_TRY(writer.Refresh());
  HR_ASSIGN(const Snapshot target, SnapshotAt(log, request.commit));
  if (target.commit == log.current().commit) {
    Log("commit {} is the newest, so there is nothing to restore", target.commit);
    return {};
  }
  HR_ASSIGN(const Note then, ReadNote(log, target.note));
  const std::vector<FilePtr> returning = FilesOnlyIn(target, log.current());
  // Vacuuming can remove a commit's files and leave its metadata.
  for (const FilePtr& file : returning) HR_TRY(OpenInput(log, file->path));

  InputCheck check(request.encoding);
  HR_TRY(check.Compare(writer.note, then));
  if (!check.problems().empty() && !request.force) {
    return Failed("the source no longer holds all the input since commit {}:\n  {}", target.commit,
                  Printable(Join(check.problems(), "\n  ")))
        .Hint("put that input back, or add --force to restore without those rows");
  }
  for (const std::string& problem : check.problems()) Log("warning: {}", Printable(problem));

  const size_t leaving = FilesOnlyIn(log.current(), target).size();
  if (!request.dry_run) HR_TRY(CommitRestore(writer, target, then));
  Log("{} commit {}{}: {} out, {} back", request.dry_run ? "would restore" : "restored",
      target.commit, request.dry_run ? "" : " as commit " + log.current().commit,
      Count(leaving, "file"), WithCommas(returning.size()));
  for (const std::string& rewind : check.rewinds()) Log("to be read again: {}", Printable(rewind));
  return {};
}

}  // namespace headrace::tables
