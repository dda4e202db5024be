#include "tables/delta/log_files.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include <algorithm>

#include "core/text.h"
#include "rows/columns/columns.h"
#include "rows/formats/conform.h"
#include "rows/formats/parquet_encoder.h"
#include "rows/formats/row_reader.h"

namespace headrace::tables::delta {
namespace {

using arrow::Type;

constexpr std::string_view kLogFolder = "_delta_log/";
constexpr const char* kPointerPath = "_delta_log/_last_checkpoint";
constexpr size_t kVersionDigits = 20;
constexpr size_t kCheckpointBatchRows = 4096;

std::string Stem(int64_t version) { return fmt::format("{}{:020}", kLogFolder, version); }

/// What we read from checkpoints and write to them: a column for each kind of action.
SchemaPtr CheckpointSchema() {
  const TypePtr& text = arrow::utf8();
  const TypePtr& number = arrow::int64();
  const TypePtr& flag = arrow::boolean();
  const TypePtr texts = arrow::list(text);
  const TypePtr pairs = arrow::map(text, text);
  return arrow::schema({
      {"protocol", arrow::struct_({{"minReaderVersion", arrow::int32()},
                                   {"minWriterVersion", arrow::int32()},
                                   {"readerFeatures", texts},
                                   {"writerFeatures", texts}})},
      {"metaData",
       arrow::struct_({{"id", text},
                       {"name", text},
                       {"description", text},
                       {"format", arrow::struct_({{"provider", text}, {"options", pairs}})},
                       {"schemaString", text},
                       {"partitionColumns", texts},
                       {"createdTime", number},
                       {"configuration", pairs}})},
      {"txn", arrow::struct_({{"appId", text}, {"version", number}, {"lastUpdated", number}})},
      {"domainMetadata",
       arrow::struct_({{"domain", text}, {"configuration", text}, {"removed", flag}})},
      {"add", arrow::struct_({{"path", text},
                              {"partitionValues", pairs},
                              {"size", number},
                              {"modificationTime", number},
                              {"dataChange", flag},
                              {"stats", text},
                              {"tags", pairs}})},
      {"remove",
       arrow::struct_({{"path", text}, {"deletionTimestamp", number}, {"dataChange", flag}})},
  });
}

/// An absent member and a null one mean the same.
Action MakeAction(std::string kind, Json body) {
  if (body.is_object())
    std::erase_if(body.get_ref<Json::object_t&>(),
                  [](const auto& member) { return member.second.is_null(); });
  return {std::move(kind), std::move(body)};
}

/// For the types of CheckpointSchema.
arrow::Status Append(const Json& value, const arrow::DataType& type, arrow::ArrayBuilder& builder) {
  if (value.is_null()) return builder.AppendNull();
  switch (type.id()) {
    case Type::BOOL:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(value.get<bool>());
    case Type::INT32:
      return static_cast<arrow::Int32Builder&>(builder).Append(value.get<int32_t>());
    case Type::INT64:
      return static_cast<arrow::Int64Builder&>(builder).Append(value.get<int64_t>());
    case Type::STRING:
      return static_cast<arrow::StringBuilder&>(builder).Append(
          value.get_ref<const std::string&>());
    case Type::LIST: {
      auto& list = static_cast<arrow::ListBuilder&>(builder);
      ARROW_RETURN_NOT_OK(list.Append());
      for (const Json& item : value)
        ARROW_RETURN_NOT_OK(Append(item, *arrow::utf8(), *list.value_builder()));
      return {};
    }
    case Type::MAP: {
      auto& map = static_cast<arrow::MapBuilder&>(builder);
      ARROW_RETURN_NOT_OK(map.Append());
      for (const auto& pair : value.items()) {
        ARROW_RETURN_NOT_OK(Append(pair.key(), *arrow::utf8(), *map.key_builder()));
        ARROW_RETURN_NOT_OK(Append(pair.value(), *arrow::utf8(), *map.item_builder()));
      }
      return {};
    }
    default:
      for (int i = 0; i < type.num_fields(); ++i) {
        const auto member = value.find(type.field(i)->name());
        ARROW_RETURN_NOT_OK(member == value.end()
                                ? builder.child(i)->AppendNull()
                                : Append(*member, *type.field(i)->type(), *builder.child(i)));
      }
      return static_cast<arrow::StructBuilder&>(builder).Append();
  }
}

Result<std::shared_ptr<arrow::Buffer>> EncodeCheckpoint(const Actions& actions) {
  const SchemaPtr schema = CheckpointSchema();
  HR_ASSIGN(const auto output, FromArrow(arrow::io::BufferOutputStream::Create()));
  HR_ASSIGN(const auto rows,
            FromArrow(arrow::RecordBatchBuilder::Make(schema, arrow::default_memory_pool())));
  ParquetEncoder encoder(output, schema, {.is_for_table = true, .uses_threads = false});
  for (size_t done = 0; done < actions.size();) {
    const Action& action = actions[done++];
    for (int i = 0; i < schema->num_fields(); ++i) {
      const arrow::Field& column = *schema->field(i);
      HR_TRY(FromArrow(column.name() == action.kind
                           ? Append(action.body, *column.type(), *rows->GetField(i))
                           : rows->GetField(i)->AppendNull()));
    }
    if (done % kCheckpointBatchRows != 0 && done < actions.size()) continue;
    HR_ASSIGN(const BatchPtr batch, FromArrow(rows->Flush()));
    HR_TRY(encoder.Append(batch));
  }
  HR_TRY(encoder.Finish());
  return FromArrow(output->Finish());
}

Status DecodeCheckpoint(std::string bytes, Actions& actions) {
  const SchemaPtr schema = CheckpointSchema();
  HR_ASSIGN(const auto stream, OpenParquet(std::make_shared<arrow::io::BufferReader>(
                                   arrow::Buffer::FromString(std::move(bytes)))));
  std::string text;
  while (true) {
    HR_ASSIGN(const BatchPtr stored, stream->Next());
    if (!stored) return {};
    HR_ASSIGN(const BatchPtr batch, Conform(stored, schema));
    for (int i = 0; i < batch->num_columns(); ++i) {
      const ArrayPtr column = batch->column(i);
      for (int64_t row = 0; row < column->length(); ++row) {
        if (column->IsNull(row)) continue;
        text.clear();
        AppendJson(*column, row, text);
        actions.push_back(MakeAction(batch->column_name(i), Json::parse(text)));
      }
    }
  }
}

}  // namespace

std::string CommitPath(int64_t version) { return Stem(version) + ".json"; }

Actions ParseCommit(std::string_view text) {
  Actions actions;
  for (const std::string_view line : Split(text, '\n')) {
    if (Trim(line).empty()) continue;
    Json parsed = Json::parse(line);
    for (auto& [kind, body] : parsed.get_ref<Json::object_t&>()) {
      if (!body.is_null()) actions.push_back(MakeAction(kind, std::move(body)));
    }
  }
  return actions;
}

std::string FormatCommit(const Actions& actions) {
  std::string text;
  for (const Action& action : actions)
    text += fmt::format("{{\"{}\":{}}}\n", action.kind, Dump(action.body));
  return text;
}

Result<Actions> ReadCheckpoint(Store& store, const std::vector<std::string>& parts) {
  Actions actions;
  for (const std::string& part : parts) {
    HR_ASSIGN(std::optional<std::string> bytes, store.Read(part));
    if (!bytes) return Failed("{} has gone", part);
    const Status decoded = DecodeCheckpoint(std::move(*bytes), actions);
    if (!decoded.ok()) return Failed("cannot read {}: {}", part, decoded.error().message);
  }
  return actions;
}

Status WriteCheckpoint(Store& store, int64_t version, const Actions& actions) {
  HR_ASSIGN(const auto bytes, EncodeCheckpoint(actions));
  // Replacing another writer's could break a reader that is halfway through it.
  HR_ASSIGN(const bool is_ours,
            store.CreateIfAbsent(Stem(version) + ".checkpoint.parquet", std::string_view(*bytes)));
  HR_ASSIGN(const int64_t last, LastCheckpoint(store));
  if (!is_ours || last >= version) return {};
  return store.Write(kPointerPath, Dump({{"version", version}, {"size", actions.size()}}));
}

Result<int64_t> LastCheckpoint(Store& store) {
  HR_ASSIGN(const std::optional<std::string> text, store.Read(kPointerPath));
  const Json pointer = Json::parse(text.value_or(""), nullptr, /*allow_exceptions=*/false);
  return pointer.contains("version") && pointer["version"].is_number_unsigned()
             ? pointer["version"].get<int64_t>()
             : 0;
}

Result<LogListing> LogListing::Of(Store& store, int64_t first) {
  HR_ASSIGN(const std::vector<StoredEntry> entries,
            store.List(std::string(kLogFolder), {.after = Stem(first)}));
  LogListing listing;
  // By version and number of parts.
  std::map<std::pair<int64_t, uint64_t>, std::vector<std::string>> parts;
  for (const StoredEntry& entry : entries) {
    const std::vector<std::string_view> name =
        Split(std::string_view(entry.path).substr(kLogFolder.size()), '.');
    const std::optional<uint64_t> number = ParseCount(name.front());
    if (!number || name.size() < 2 || name.front().size() != kVersionDigits) continue;
    const auto version = static_cast<int64_t>(*number);
    listing.files.emplace_back(version, entry.path);
    if (name.size() == 2 && name[1] == "json") listing.commits[version] = entry.modified;
    if (name[1] != "checkpoint") continue;
    if (name.size() == 4) listing.has_v2_checkpoint = true;
    if (name.back() != "parquet") continue;
    if (name.size() == 3) parts[{version, 1}].push_back(entry.path);
    if (name.size() == 5) parts[{version, ParseCount(name[3]).value_or(0)}].push_back(entry.path);
  }
  for (auto& [key, paths] : parts) {
    if (paths.size() == key.second) listing.checkpoints.try_emplace(key.first, std::move(paths));
  }
  return listing;
}

int64_t LogListing::newest() const {
  return std::max(commits.empty() ? -1 : commits.rbegin()->first,
                  checkpoints.empty() ? -1 : checkpoints.rbegin()->first);
}

int64_t LogListing::Oldest() const {
  int64_t missing = newest();
  while (commits.contains(missing)) --missing;
  if (missing < 0) return 0;
  const auto checkpoint = checkpoints.lower_bound(missing);
  return checkpoint == checkpoints.end() ? newest() : checkpoint->first;
}

int64_t LogListing::CheckpointFor(int64_t version) const {
  const auto after = checkpoints.upper_bound(version);
  return after == checkpoints.begin() ? -1 : std::prev(after)->first;
}

}  // namespace headrace::tables::delta
