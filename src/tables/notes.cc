#include "tables/notes.h"

#include <random>
#include <set>

#include "core/checkpoint_json.h"
#include "core/text.h"

namespace headrace::tables {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeyFile, file, added)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PipelineNote, checkpoint, last_commit, dead_letters, splits,
                                   arrivals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Note, pipelines, key, order_by, dates, tombstones, truncated_at,
                                   is_provisional, unrepeatable_commits, tickets)

namespace {

constexpr int kFormatVersion = 1;
/// The low bits of an id are random, so that writers who race do not share a file.
constexpr int kRandomBits = 28;

std::string NotePath(const TableLog& log, int64_t id) {
  return fmt::format("{}notes/{:019}.json", log.private_folder(), id);
}

}  // namespace

Result<Note> ReadNote(const TableLog& log, int64_t id) {
  if (id == 0) return Note();
  const std::string path = NotePath(log, id);
  HR_ASSIGN(const std::optional<std::string> text, log.store()->Read(path));
  if (!text)
    return Failed("its checkpoint, {}, is missing", path)
        .Hint("{} is part of the table: put it back", log.private_folder());
  return Guarded(path + " is damaged", [&]() -> Result<Note> {
    const Json json = Json::parse(*text);
    if (json.at("version") > kFormatVersion) return Failed("it was written by a newer Headrace");
    return json.get<Note>();
  });
}

Result<int64_t> WriteNote(const TableLog& log, const Note& note) {
  Json json = note;
  json["version"] = kFormatVersion;
  std::random_device random;
  for (;;) {
    const int64_t id = (((log.current().note >> kRandomBits) + 1) << kRandomBits) |
                       (random() >> (32 - kRandomBits));
    HR_ASSIGN(const bool is_ours, log.store()->CreateIfAbsent(NotePath(log, id), Dump(json)));
    if (is_ours) return id;
  }
}

Status ExpireNotes(TableLog& log, Instant cutoff) {
  Store& store = *log.store();
  HR_ASSIGN(const std::vector<StoredEntry> notes, store.List(log.private_folder() + "notes", {}));
  if (notes.size() < 2 || notes.front().modified >= cutoff) return {};
  HR_ASSIGN(const std::vector<CommitRecord> history, log.History());
  if (history.empty()) return {};
  HR_ASSIGN(const Snapshot oldest, log.At(history.front().commit));
  if (oldest.note == 0) return {};

  // A key file is needed if a note that stays has it. One that is newer than the oldest such note
  // can be a commit's that is still under way.
  std::set<std::string> needed;
  Instant oldest_written = cutoff;
  for (const int64_t id : {oldest.note, log.current().note}) {
    HR_ASSIGN(const Note note, ReadNote(log, id));
    for (const KeyFile& keys : note.tombstones) needed.insert(keys.file.path);
    for (const auto& [name, pipeline] : note.pipelines) {
      for (const KeyFile& keys : pipeline.arrivals) needed.insert(keys.file.path);
    }
  }
  for (const StoredEntry& entry : notes) {
    if (entry.path == NotePath(log, oldest.note)) oldest_written = std::min(cutoff, entry.modified);
    if (entry.path < NotePath(log, oldest.note) && entry.modified < cutoff)
      HR_TRY(store.Remove(entry.path));
  }
  HR_ASSIGN(const std::vector<StoredEntry> key_files,
            store.List(log.private_folder() + "keys", {}));
  for (const StoredEntry& entry : key_files) {
    if (entry.modified < oldest_written && !needed.contains(entry.path))
      HR_TRY(store.Remove(entry.path));
  }
  return {};
}

}  // namespace headrace::tables
