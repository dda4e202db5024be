#include "tables/source/table_cursor.h"

#include "core/text.h"
#include "pipeline/build.h"

namespace headrace::tables {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CommitMark, commit, files_hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableCursor, format, options, from, to, has_deletes, base, done,
                                   is_finished)

CommitMark CommitMark::Of(const Snapshot& snapshot) {
  // Writers put something unique in each file's name.
  return {snapshot.commit, Fingerprint(Join(snapshot.files | std::views::keys, "\n"))};
}

Result<Snapshot> CommitMark::Find(TableLog& log) const {
  if (commit.empty()) return Snapshot();
  Result<Snapshot> snapshot = SnapshotAt(log, commit);
  if (!snapshot.ok()) {
    return Failed(
        "cannot go on from commit {}, which has expired unless the table was replaced: {}", commit,
        snapshot.error().message);
  }
  if (Of(*snapshot) != *this) return Failed("it was replaced after commit {} was read", commit);
  return snapshot;
}

Result<TableCursor> TableCursor::From(const Position& position) {
  return Guarded("the checkpoint is not that of a table source", [&]() -> Result<TableCursor> {
    return Json::parse(position.cursor).get<TableCursor>();
  });
}

Position TableCursor::ToPosition() const { return {base + done, Dump(*this)}; }

Status TableCursor::CheckResumable(TableLog& log) const {
  if (!is_finished) HR_TRY(from.Find(log));
  return to.Find(log).status();
}

Result<Snapshot> SnapshotAt(TableLog& log, const std::string& commit) {
  if (!log.current().exists()) return BadUsage("there is no such table");
  if (commit.empty() || commit == log.current().commit) return log.current();
  return log.At(commit);
}

Result<Table> OpenTable(std::string_view format, const Setting& settings) {
  const auto found = std::ranges::find(TableFormats(), format, &TableFormat::name);
  if (found == TableFormats().end()) return BadUsage("there is no table format `{}`", format);
  std::vector<Option> known{kPathOption};
  known.insert(known.end(), found->options.begin(), found->options.end());
  HR_TRY(RefuseSecretArguments(known, settings));
  HR_ASSIGN(const Options options,
            Options::Parse(known, settings, fmt::format("a {} table", found->name)));
  HR_ASSIGN(Table table, Table::Open(*found, options));
  HR_TRY(table.Explain(table.log->Refresh()));
  HR_TRY(table.Explain(SnapshotAt(*table.log, "").status()));
  return table;
}

}  // namespace headrace::tables
