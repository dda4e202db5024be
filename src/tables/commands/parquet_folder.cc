#include <arrow/api.h>
#include <arrow/io/memory.h>

#include <cstring>
#include <set>

#include "core/text.h"
#include "rows/formats/conform.h"
#include "rows/formats/row_reader.h"
#include "tables/commands/commands.h"
#include "tables/partitions.h"

namespace headrace::tables {
namespace {

/// The footer's length, and the magic bytes.
constexpr uint64_t kTrailerBytes = 8;

Result<SchemaPtr> ReadSchema(Store& store, const std::string& path) {
  HR_ASSIGN(const auto file, store.Open(path));
  std::string tail(kTrailerBytes, '\0');
  if (file && file->size() >= kTrailerBytes)
    HR_TRY(file->ReadAt(tail, file->size() - kTrailerBytes));
  uint32_t footer_bytes = 0;
  std::memcpy(&footer_bytes, tail.data(), sizeof footer_bytes);
  if (!tail.ends_with("PAR1") || footer_bytes + kTrailerBytes > file->size())
    return Failed("it is not a Parquet file");
  tail.resize(footer_bytes + kTrailerBytes);
  HR_TRY(file->ReadAt(tail, file->size() - tail.size()));
  HR_ASSIGN(const auto stream, OpenParquet(std::make_shared<arrow::io::BufferReader>(
                                   arrow::Buffer::FromString(std::move(tail)))));
  return PlainSchema(*stream->schema());
}

/// The narrowest type that gives back each folder's name as it is, so that `007` stays text.
TypePtr TypeOfValues(const std::set<std::string>& texts) {
  for (const TypePtr& type : {arrow::int64(), arrow::date32()}) {
    const auto fits = [&](const std::string& text) {
      const std::optional<Value> value = ParseValue(text, *type);
      return value && !value->is_null() && ValueText(*value, *type) == text;
    };
    if (!texts.empty() && std::ranges::all_of(texts, fits)) return type;
  }
  return arrow::utf8();
}

class FolderSurvey {
 public:
  explicit FolderSurvey(Store& store) : store_(store) {}

  Status Add(const std::string& path) {
    std::vector<std::string_view> folders = Split(path, '/');
    // Hive and Trino pass over such names too.
    if (std::ranges::any_of(folders, [](std::string_view name) {
          return name.starts_with('.') || name.starts_with('_');
        }))
      return {};
    folders.pop_back();
    std::vector<std::string> columns;
    for (const std::string_view folder : folders) {
      const size_t equals = folder.find('=');
      if (equals == std::string_view::npos)
        return Failed("its folder `{}` is not of the form name=value", folder);
      columns.push_back(UnescapePath(folder.substr(0, equals)));
      const std::string_view value = folder.substr(equals + 1);
      if (value != kNullPartition) values_[columns.back()].insert(UnescapePath(value));
    }
    if (schema_ && columns != columns_)
      return Failed("it is not partitioned as the files before it are");
    columns_ = std::move(columns);
    HR_ASSIGN(const SchemaPtr schema, ReadSchema(store_, path));
    HR_ASSIGN(schema_, Unify(schema_ ? schema_ : schema, schema));
    return {};
  }

  Result<ExternalTable> Finish() {
    if (!schema_) return BadUsage("there is no Parquet file in {}", DisplayPath(store_.uri()));
    arrow::FieldVector fields = schema_->fields();
    for (const std::string& column : columns_) {
      if (!schema_->GetFieldByName(column))
        fields.push_back(arrow::field(column, TypeOfValues(values_[column])));
    }
    return ExternalTable{.location = store_.uri(),
                         .schema = arrow::schema(std::move(fields)),
                         .partition_columns = columns_};
  }

 private:
  Store& store_;
  SchemaPtr schema_;
  std::vector<std::string> columns_;
  std::map<std::string, std::set<std::string>> values_;
};

/// Such a folder also has the files that its commits have removed, so it must not be read whole.
std::string_view FormatShownBy(std::string_view path) {
  if (path.starts_with("_delta_log/")) return "delta";
  if (path.starts_with(".hoodie/")) return "hudi";
  return path.starts_with("metadata/") && path.ends_with(".metadata.json") ? "iceberg" : "";
}

}  // namespace

Result<ExternalTable> ExamineParquetFolder(Store& store) {
  HR_ASSIGN(const std::vector<StoredEntry> entries, store.List("", {.recursive = true}));
  for (const StoredEntry& entry : entries) {
    if (const std::string_view format = FormatShownBy(entry.path); !format.empty()) {
      return BadUsage("{} is a table, not a plain folder", DisplayPath(store.uri()))
          .Hint("give {}:{}", format, DisplayPath(store.uri()));
    }
  }
  FolderSurvey survey(store);
  for (const StoredEntry& entry : entries) {
    if (const Status added = Guarded("it is damaged", [&] { return survey.Add(entry.path); });
        !added.ok())
      return Failed("{}/{}: {}", DisplayPath(store.uri()), entry.path, added.error().message);
  }
  return survey.Finish();
}

}  // namespace headrace::tables
