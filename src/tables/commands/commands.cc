#include "tables/commands/commands.h"

#include <arrow/api.h>
#include <fmt/chrono.h>

#include "core/text.h"
#include "rows/columns/columns.h"
#include "rows/formats/conform.h"
#include "tables/notes.h"
#include "tables/partitions.h"
#include "tables/source/file_rows.h"
#include "tables/source/table_cursor.h"

namespace headrace::tables {
namespace {

using Verb = TableRequest::Verb;
using Grid = std::vector<std::vector<std::string>>;

constexpr size_t kWidestCell = 40;

bool StartsCharacter(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) != 0x80; }
size_t Width(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

/// On one line, and harmless to a terminal.
std::string Cell(std::string_view text, size_t widest = SIZE_MAX) {
  std::string cell;
  size_t width = 0;
  for (const char byte : Printable(text)) {
    if (StartsCharacter(byte) && ++width > widest) return cell + "...";
    cell += byte == '\n' || byte == '\t' ? ' ' : byte;
  }
  return cell;
}

std::string Aligned(const Grid& grid) {
  std::vector<size_t> widths(grid.front().size());
  for (const auto& row : grid) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const auto& row : grid) {
    for (size_t i = 0; i < row.size(); ++i)
      text.append(row[i]).append(widths[i] + 2 - Width(row[i]), ' ');
    while (text.ends_with(' ')) text.pop_back();
    text += '\n';
  }
  return text;
}

Json Known(int64_t count) { return count < 0 ? Json() : Json(count); }
std::string KnownText(int64_t count) { return count < 0 ? "-" : WithCommas(count); }

Status Describe(const Table& table, const Snapshot& snapshot, const TableRequest& request) {
  const TableLayout& layout = snapshot.layout;
  HR_ASSIGN(const Note note, ReadNote(*table.log, snapshot.note));
  int64_t rows = 0;
  int64_t bytes = 0;
  for (const auto& [path, file] : snapshot.files) {
    rows = rows < 0 || file->rows < 0 ? -1 : rows + file->rows;
    bytes += file->bytes;
  }
  std::vector<std::string> partitions;
  for (const auto& [column, transform] : layout.partitions) {
    if (const auto date = note.dates.find(column); date != note.dates.end()) {
      partitions.push_back(fmt::format("date({})", date->second));
    } else {
      partitions.push_back(transform.empty() ? column : fmt::format("{}({})", transform, column));
    }
  }
  const std::vector<std::string>& key = note.key.empty() ? layout.key : note.key;
  const std::string& order_by = note.order_by.empty() ? layout.order_by : note.order_by;
  Json columns = Json::array();
  Grid grid{{"column", "type"}};
  for (const auto& field : layout.schema->fields()) {
    const std::string type = TypeName(*field->type());
    columns.push_back({{"name", field->name()}, {"type", type}, {"nullable", field->nullable()}});
    grid.push_back({Cell(field->name()), Cell(type + (field->nullable() ? "" : " not null"))});
  }
  Json pipelines = Json::array();
  std::vector<std::string> progress;
  for (const auto& [name, pipeline] : note.pipelines) {
    uint64_t records = 0;
    for (const auto& [split, position] : pipeline.checkpoint) records += position.records;
    pipelines.push_back({{"name", name},
                         {"splits", pipeline.checkpoint.size()},
                         {"records", records},
                         {"dead_letters", pipeline.dead_letters}});
    progress.push_back(
        fmt::format("{} has read {}", name.empty() ? "(unnamed)" : name, Count(records, "record")));
  }
  const std::string& location = table.log->store()->uri();
  if (request.json) {
    return request.print(Dump({{"format", request.format},
                               {"location", location},
                               {"commit", snapshot.commit},
                               {"rows", Known(rows)},
                               {"files", snapshot.files.size()},
                               {"bytes", bytes},
                               {"key", key},
                               {"order_by", order_by.empty() ? Json() : Json(order_by)},
                               {"partition_by", partitions},
                               {"columns", columns},
                               {"pipelines", pipelines}}) +
                         "\n");
  }
  Grid facts;
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) facts.push_back({fmt::format("{}:", label), Cell(value)});
  };
  add("format", request.format);
  add("location", location);
  add("commit", snapshot.commit);
  add("rows", KnownText(rows));
  add("files", fmt::format("{} ({})", WithCommas(snapshot.files.size()), Count(bytes, "byte")));
  add("key", Join(key, ", "));
  add("order by", order_by);
  add("partition by", Join(partitions, ", "));
  for (const std::string& each : progress) add("pipeline", each);
  return request.print(Aligned(facts) + "\n" + Aligned(grid));
}

Status History(TableLog& log, const TableRequest& request) {
  HR_ASSIGN(const std::vector<CommitRecord> history, log.History());
  std::string lines;
  Grid grid{{"commit", "time", "operation", "files added", "files removed", "rows added"}};
  for (const CommitRecord& record : history) {
    const std::string time = fmt::format("{:%FT%T}Z", record.time);
    lines += Dump({{"commit", record.commit},
                   {"time", time},
                   {"operation", record.operation},
                   {"files_added", Known(record.files_added)},
                   {"files_removed", Known(record.files_removed)},
                   {"rows_added", Known(record.rows_added)}}) +
             "\n";
    grid.push_back({Cell(record.commit), time, Cell(record.operation),
                    KnownText(record.files_added), KnownText(record.files_removed),
                    KnownText(record.rows_added)});
  }
  return request.print(request.json ? lines : Aligned(grid));
}

Status Preview(const TableLog& log, const Snapshot& snapshot, const TableRequest& request) {
  Grid grid(1);
  for (const std::string& name : snapshot.layout.schema->field_names())
    grid.front().push_back(Cell(name, kWidestCell));
  FileRows files(log, snapshot.layout, FilesOnlyIn(snapshot, {}));
  for (uint64_t left = request.limit; left > 0;) {
    HR_ASSIGN(const BatchPtr rows, files.Next());
    if (!rows) break;
    std::string lines;
    for (int64_t row = 0; row < rows->num_rows() && left > 0; ++row, --left) {
      if (request.json) {
        AppendRowJson(*rows, row, lines);
        lines += '\n';
        continue;
      }
      grid.emplace_back();
      for (const ArrayPtr& column : rows->columns()) {
        std::string value;
        AppendJson(*column, row, value);
        grid.back().push_back(Cell(value, kWidestCell));
      }
    }
    HR_TRY(request.print(lines));
  }
  return request.json ? Status() : request.print(Aligned(grid));
}

Status PrintDdl(const ExternalTable& table, const TableRequest& request) {
  std::string name = request.name;
  if (name.empty()) {
    name = Lowercase(fs::path(table.location).filename().native());
    std::ranges::replace_if(name, [](char c) { return !IsDigit(c) && (c < 'a' || c > 'z'); }, '_');
  }
  HR_ASSIGN(const std::string statements, Ddl(table, request.dialect, name));
  return request.print(statements);
}

Status DeclareFolder(const TableRequest& request) {
  HR_ASSIGN(const Options options, Options::Parse({&kPathOption, 1}, request.settings, "a folder"));
  const std::string& path = options.Text("path");
  HR_ASSIGN(const auto store, OpenStore(IsRemote(path) ? path : options.Path("path").native()));
  HR_ASSIGN(const ExternalTable table, ExamineParquetFolder(*store));
  return PrintDdl(table, request);
}

Status DeclareTable(const Table& table, const TableRequest& request) {
  const TableLog& log = *table.log;
  // Declared by location as well, it would have two histories.
  if (table.id != log.store()->uri())
    return BadUsage("it is already in a catalog").Hint("point the engine at that catalog");
  const TableLayout& layout = log.current().layout;
  arrow::FieldVector fields = FileSchema(log, layout)->fields();
  for (const auto& [name, text] : log.MetaConstants({})) {
    fields.insert(fields.end() - layout.schema->num_fields(), arrow::field(name, arrow::utf8()));
  }
  ExternalTable external{request.format, log.store()->uri(), arrow::schema(std::move(fields))};
  if (request.format != "hudi" || layout.partitions.empty()) return PrintDdl(external, request);
  for (const PartitionField& field : layout.partitions)
    external.partition_columns.push_back(field.column);
  for (const auto& [path, file] : log.current().files) {
    std::vector<std::string> values;
    for (size_t i = 0; i < layout.partitions.size(); ++i) {
      const TypePtr type = layout.schema->GetFieldByName(layout.partitions[i].column)->type();
      values.push_back(file->partition[i].is_null() ? std::string(kNullPartition)
                                                    : ValueText(file->partition[i], *type));
    }
    external.partitions[fs::path(path).parent_path()] = std::move(values);
  }
  return PrintDdl(external, request);
}

Status RunOn(const Table& table, const TableRequest& request) {
  if (request.verb == Verb::kHistory) return History(*table.log, request);
  if (request.verb == Verb::kDdl) return DeclareTable(table, request);
  if (request.verb == Verb::kRestore) return Restore(*table.log, request);
  HR_ASSIGN(const Snapshot snapshot, SnapshotAt(*table.log, request.commit));
  return request.verb == Verb::kDescribe ? Describe(table, snapshot, request)
                                         : Preview(*table.log, snapshot, request);
}

}  // namespace

Status RunCommand(const TableRequest& request) {
  if (request.format.empty()) {
    if (request.verb == Verb::kDdl) return DeclareFolder(request);
    return BadUsage("say which format the table has")
        .Hint("as in delta:DIR, hudi:DIR or iceberg:DIR");
  }
  HR_ASSIGN(const Table table, OpenTable(request.format, request.settings));
  return table.Explain(RunOn(table, request));
}

}  // namespace headrace::tables
