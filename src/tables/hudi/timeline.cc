#include "tables/hudi/timeline.h"

#include <algorithm>
#include <ctime>

#include "core/text.h"
#include "rows/formats/avro/binary.h"

namespace headrace::tables::hudi {
namespace {

constexpr std::string_view kFolder = ".hoodie/";
constexpr std::string_view kExtension = ".parquet";
// In extraMetadata, whose values are text, and which Hudi keeps without looking into.
constexpr std::string_view kNoteKey = "headrace.note";
constexpr std::string_view kStatsKey = "headrace.stats";
/// As a write's `prevCommit`.
constexpr std::string_view kNoCommit = "null";

bool IsInstant(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, IsDigit);
}

/// The folder and the rest.
std::pair<std::string_view, std::string_view> SplitPath(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {"", path};
  return {path.substr(0, slash), path.substr(slash + 1)};
}

/// Hudi writes null for what it does not know.
template <typename T>
T MemberOr(const Json& object, std::string_view name, T absent) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? std::move(absent) : found->get<T>();
}

std::string TextOf(const Json& object, std::string_view name) {
  return MemberOr(object, name, std::string());
}

Result<CommitMetadata> ParseCommit(const Json& json) {
  const Json extra = MemberOr(json, "extraMetadata", Json::object());
  if (!TextOf(extra, "latest_schema").empty()) {
    return Failed("schema-on-read (hoodie.schema.on.read.enable) is not supported");
  }
  CommitMetadata commit{
      .operation = TextOf(json, "operationType"),
      .schema = TextOf(extra, "schema"),
      .note = static_cast<int64_t>(ParseCount(TextOf(extra, kNoteKey)).value_or(0)),
      .rows_added = 0};
  // A commit that only deletes can have Avro's null type for its schema.
  if (!Trim(commit.schema).starts_with('{')) commit.schema.clear();
  const Json stats = Json::parse(MemberOr(extra, kStatsKey, std::string("{}")));
  for (const Json& writes : MemberOr(json, "partitionToWriteStats", Json::object())) {
    for (const Json& write : writes) {
      WrittenFile written{{.path = TextOf(write, "path"),
                           .rows = MemberOr<int64_t>(write, "numWrites", -1),
                           .bytes = MemberOr<int64_t>(write, "fileSizeInBytes", 0)},
                          TextOf(write, "prevCommit")};
      const std::string& path = written.file.path;
      if (path.empty()) continue;
      if (!BaseFileName::Parse(path)) {
        return Failed("`{}` is not a Parquet base file of this table", Printable(path));
      }
      if (written.previous == kNoCommit) written.previous.clear();
      if (stats.contains(path)) stats[path].get_to(written.file.stats);
      commit.rows_added += MemberOr<int64_t>(write, "numInserts", 0);
      commit.written.push_back(std::move(written));
    }
  }
  const Json replaced = MemberOr(json, "partitionToReplaceFileIds", Json::object());
  for (const auto& [folder, ids] : replaced.items()) {
    for (const Json& id : ids) {
      commit.replaced_groups.push_back(PathIn(folder, id.get<std::string>()));
    }
  }
  return commit;
}

}  // namespace

std::optional<BaseFileName> BaseFileName::Parse(std::string_view path) {
  // That leaves out `.hoodie/`, checksum files, and paths that lead out of the table.
  const bool is_hidden = path.starts_with('.') || path.find("/.") != std::string_view::npos;
  if (is_hidden || path.starts_with('/') || !path.ends_with(kExtension)) return std::nullopt;
  const auto [folder, name] = SplitPath(path);
  const std::string_view stem = name.substr(0, name.size() - kExtension.size());
  const size_t first = stem.find('_');
  const size_t last = stem.rfind('_');
  if (first == last || !IsInstant(stem.substr(last + 1))) return std::nullopt;
  const std::string_view token = stem.substr(first + 1, last - first - 1);
  return BaseFileName{.group = path.substr(0, path.size() - name.size() + first),
                      .folder = folder,
                      .name = name,
                      .id = stem.substr(0, first),
                      .task = token.substr(0, token.find('-')),
                      .instant = stem.substr(last + 1)};
}

std::string PathIn(std::string_view folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.empty() ? "" : "/", name);
}

Result<std::vector<StoredEntry>> ListBaseFiles(Store& store,
                                               const std::optional<std::string>& folder) {
  HR_ASSIGN(auto entries, store.List(folder.value_or(""), {.recursive = !folder}));
  std::erase_if(entries, [](const StoredEntry& entry) { return !BaseFileName::Parse(entry.path); });
  return entries;
}

std::string Action::requested_path() const { return completed_path() + ".requested"; }

std::string Action::inflight_path() const {
  return fmt::format("{}{}{}.inflight", kFolder, instant, replaces ? ".replacecommit" : "");
}

std::string Action::completed_path() const {
  return fmt::format("{}{}.{}commit", kFolder, instant, replaces ? "replace" : "");
}

Result<Timeline> Timeline::List(Store& store, const std::string& from) {
  const std::string folder(kFolder);
  HR_ASSIGN(const auto entries, store.List(folder, {.after = folder + from}));
  Timeline timeline;
  std::map<std::string_view, Action> started;
  std::string_view last_restored;
  for (const StoredEntry& entry : entries) {
    const std::string_view name = std::string_view(entry.path).substr(kFolder.size());
    const std::string_view instant = name.substr(0, name.find('.'));
    if (!IsInstant(instant)) continue;
    const std::string_view kind = name.substr(instant.size());
    const bool replaces = kind.starts_with(".replacecommit");
    timeline.last_instant = instant;
    if (kind == ".commit" || kind == ".replacecommit") {
      timeline.completed.push_back({std::string(instant), replaces, entry.modified, entry.size});
    } else if (kind == ".inflight" || kind == ".commit.requested" ||
               kind == ".replacecommit.inflight" || kind == ".replacecommit.requested") {
      Action& action = started[instant];
      action.instant = instant;
      action.replaces = replaces;
      action.has_plan |= kind == ".replacecommit.requested" && entry.size > 0;
    } else if (kind.starts_with(".savepoint")) {
      timeline.savepoints.emplace_back(instant);
    } else if (kind == ".restore") {
      last_restored = instant;
    } else if (kind.starts_with(".restore.")) {
      timeline.is_being_restored |= instant != last_restored;
    }
  }
  for (auto& [instant, action] : started) {
    if (timeline.Find(instant) == nullptr) timeline.pending.push_back(std::move(action));
  }
  return timeline;
}

const Action* Timeline::Find(std::string_view instant) const {
  const auto found = std::ranges::lower_bound(completed, instant, std::less(), &Action::instant);
  return found != completed.end() && found->instant == instant ? &*found : nullptr;
}

bool Timeline::IsPending(std::string_view instant) const {
  return std::ranges::find(pending, instant, &Action::instant) != pending.end();
}

bool Timeline::IsCommitted(std::string_view instant) const {
  if (completed.empty() || IsPending(instant)) return false;
  // A savepoint keeps its commit in the active timeline while later ones are archived.
  const auto start = std::ranges::find_if(completed, [&](const Action& action) {
    return !std::ranges::binary_search(savepoints, action.instant);
  });
  return instant < (start != completed.end() ? *start : completed.front()).instant ||
         Find(instant) != nullptr;
}

Result<std::string> NextInstant(const std::string& last, bool is_in_utc) {
  const auto spell = [](int64_t millis, bool utc) {
    const time_t seconds = millis / 1000;
    std::tm time{};
    (utc ? gmtime_r : localtime_r)(&seconds, &time);
    return fmt::format("{:04}{:02}{:02}{:02}{:02}{:02}{:03}", time.tm_year + 1900, time.tm_mon + 1,
                       time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec, millis % 1000);
  };
  std::string next = spell(Now().time_since_epoch().count(), is_in_utc);
  if (next > last) return next;
  // Old instants have no milliseconds.
  const std::string digits = fmt::format("{:0<17}", last);
  const auto part = [&](size_t start, size_t size) {
    return static_cast<int>(*ParseCount(digits.substr(start, size)));
  };
  std::tm time{};
  time.tm_year = part(0, 4) - 1900;
  time.tm_mon = part(4, 2) - 1;
  time.tm_mday = part(6, 2);
  time.tm_hour = part(8, 2);
  time.tm_min = part(10, 2);
  time.tm_sec = part(12, 2);
  next = spell((timegm(&time) * 1000) + part(14, 3) + 1, true);
  if (next <= last) return Failed("the instant {} is not a time", last);
  return next;
}

Result<CommitMetadata> CommitMetadata::Read(Store& store, const Action& action) {
  const std::string path = action.completed_path();
  HR_ASSIGN(const std::optional<std::string> text, store.Read(path));
  if (!text) return Failed("{} was removed while the table was read", path);
  // Hudi takes an empty file for a commit that did nothing.
  if (text->empty()) return CommitMetadata();
  return Guarded("cannot read " + path, [&] { return ParseCommit(Json::parse(*text)); });
}

std::string CommitMetadata::ToJson(const Action& action) const {
  Json writes = Json::object();
  Json stats = Json::object();
  for (const auto& [file, previous] : written) {
    const BaseFileName name = *BaseFileName::Parse(file.path);
    // How many of a rewritten file's rows changed is not known here.
    writes[name.folder].push_back({{"fileId", name.id},
                                   {"path", file.path},
                                   {"partitionPath", name.folder},
                                   {"prevCommit", previous.empty() ? kNoCommit : previous},
                                   {"numWrites", file.rows},
                                   {"numInserts", previous.empty() ? file.rows : 0},
                                   {"numUpdateWrites", previous.empty() ? 0 : file.rows},
                                   {"numDeletes", 0},
                                   {"totalWriteBytes", file.bytes},
                                   {"fileSizeInBytes", file.bytes},
                                   {"totalWriteErrors", 0}});
    if (!file.stats.empty()) stats[file.path] = file.stats;
  }
  Json json = {{"partitionToWriteStats", std::move(writes)},
               {"compacted", false},
               {"operationType", operation},
               {"extraMetadata",
                {{"schema", schema}, {kNoteKey, std::to_string(note)}, {kStatsKey, Dump(stats)}}}};
  if (action.replaces) {
    Json& replaced = json["partitionToReplaceFileIds"] = Json::object();
    for (const std::string& group : replaced_groups) {
      const auto [folder, id] = SplitPath(group);
      replaced[folder].push_back(id);
    }
  }
  return Dump(json);
}

Result<int64_t> FindArchivedNote(Store& store) {
  // The archive holds each commit as uncompressed Avro, where a map's value follows its key.
  std::string key;
  AppendAvroBytes(kNoteKey, key);
  HR_ASSIGN(const auto entries, store.List(fmt::format("{}archived", kFolder), {}));
  uint64_t note = 0;
  for (const StoredEntry& entry : entries) {
    HR_ASSIGN(const std::optional<std::string> content, store.Read(entry.path));
    const std::string_view bytes = content ? std::string_view(*content) : "";
    for (size_t at = bytes.find(key); at != std::string_view::npos; at = bytes.find(key, at + 1)) {
      AvroInput value(bytes.substr(at + key.size()));
      note = std::max(note, ParseCount(value.Fixed(value.Long())).value_or(0));
    }
  }
  return static_cast<int64_t>(note);
}

}  // namespace headrace::tables::hudi
