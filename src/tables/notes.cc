#include "tables/notes.h"

#include <random>
#include <set>

#include "core/checkpoint_json.h"
#include "core/text.h"

namespace headrace::tables {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeyFile, file, added)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PipelineNote, checkpoint, last_commit, dead_letters, is_rewound,
                                   splits, arrivals)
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
  const auto id_of = [](const StoredEntry& entry) {
    return static_cast<int64_t>(ParseCount(fs::path(entry.path).stem().native()).value_or(0));
  };
  // The last note from before the cutoff may never have been committed, but one of the generation
  // before it was. That is the oldest that a retained commit can name.
  int64_t latest = 0;
  for (const StoredEntry& entry : notes) {
    if (entry.modified < cutoff) latest = std::min(id_of(entry), log.current().note) >> kRandomBits;
  }
  if (notes.empty() || id_of(notes.front()) >> kRandomBits >= latest - 1) return {};

  // A key file that is older than those notes is needed only if they, or the present one, have it.
  std::set<std::string> needed;
  Instant oldest_kept = cutoff;
  for (const StoredEntry& entry : notes) {
    const int64_t generation = id_of(entry) >> kRandomBits;
    if (generation < latest - 1) {
      HR_TRY(store.Remove(entry.path));
    } else if (generation <= latest || id_of(entry) == log.current().note) {
      oldest_kept = std::min(oldest_kept, entry.modified);
      HR_ASSIGN(const Note note, ReadNote(log, id_of(entry)));
      for (const KeyFile& keys : note.tombstones) needed.insert(keys.file.path);
      for (const auto& [name, pipeline] : note.pipelines) {
        for (const KeyFile& keys : pipeline.arrivals) needed.insert(keys.file.path);
      }
    }
  }
  HR_ASSIGN(const std::vector<StoredEntry> key_files,
            store.List(log.private_folder() + "keys", {}));
  for (const StoredEntry& entry : key_files) {
    if (entry.modified < oldest_kept && !needed.contains(entry.path))
      HR_TRY(store.Remove(entry.path));
  }
  return {};
}

}  // namespace headrace::tables
