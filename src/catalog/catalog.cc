#include "catalog/catalog.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "catalog/sql.h"
#include "core/checkpoint_json.h"

namespace headrace {
namespace {

constexpr std::string_view kFileName = "catalog.db";
constexpr int kBusyMilliseconds = 600'000;

/// Migration n takes format version n to n + 1. A released one is never edited.
constexpr auto kMigrations = std::to_array<const char*>({R"sql(
  CREATE TABLE pipelines (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, recipe TEXT NOT NULL DEFAULT '',
    last_commit INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE pending_commits (
    pipeline INTEGER NOT NULL, sink TEXT NOT NULL, prepared BLOB NOT NULL, moves TEXT NOT NULL,
    PRIMARY KEY (pipeline, sink));
  CREATE TABLE positions (
    pipeline INTEGER NOT NULL, sink TEXT NOT NULL, split TEXT NOT NULL,
    records INTEGER NOT NULL, cursor TEXT NOT NULL,
    PRIMARY KEY (pipeline, sink, split)) WITHOUT ROWID;
  CREATE TABLE samples (
    pipeline INTEGER NOT NULL, stage INTEGER NOT NULL, original BLOB NOT NULL, layout BLOB NOT NULL);
  CREATE TABLE schemas (
    pipeline INTEGER NOT NULL, step TEXT NOT NULL, snapshot BLOB NOT NULL, PRIMARY KEY (pipeline, step));
  CREATE TABLE layouts (id TEXT PRIMARY KEY, layout BLOB NOT NULL);
  CREATE TABLE dead_letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT, pipeline INTEGER NOT NULL, commit_id INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 1,
    split TEXT NOT NULL, record INTEGER NOT NULL, output TEXT NOT NULL, sinks TEXT NOT NULL,
    split_name TEXT NOT NULL, line INTEGER NOT NULL, stage INTEGER NOT NULL,
    step_index INTEGER NOT NULL, step TEXT NOT NULL, code_version TEXT NOT NULL,
    error TEXT NOT NULL, failed_at TEXT NOT NULL, input_layout TEXT NOT NULL,
    original_layout TEXT NOT NULL, input BLOB, original BLOB NOT NULL,
    UNIQUE (pipeline, split, record, output, sinks));
  CREATE TABLE overflows (
    letter INTEGER NOT NULL REFERENCES dead_letters ON DELETE CASCADE, part INTEGER NOT NULL,
    bytes BLOB NOT NULL, PRIMARY KEY (letter, part));
)sql",
                                                         R"sql(
  CREATE TABLE owed_calls (
    id INTEGER PRIMARY KEY, pipeline INTEGER NOT NULL, hook TEXT NOT NULL,
    commit_id INTEGER NOT NULL, event TEXT NOT NULL, rows TEXT NOT NULL);
)sql"});

}  // namespace

Catalog::Catalog(fs::path state, std::unique_ptr<SQLite::Database> database)
    : state_(std::move(state)), database_(std::move(database)) {}
Catalog::~Catalog() = default;

bool Catalog::Exists(const fs::path& state) {
  std::error_code ignored;
  return fs::exists(state / kFileName, ignored);
}

Result<std::unique_ptr<Catalog>> Catalog::Open(const fs::path& state) {
  const fs::path path = state / kFileName;
  if (!Exists(state)) {
    HR_TRY(CreateFolders(state, 0700));
    // SQLite gives its journals the mode of this file.
    HR_TRY(File::Open(path, O_WRONLY | O_CREAT, 0600));
    HR_TRY(SyncFolder(state));
  }
  std::unique_ptr<Catalog> catalog(new Catalog(state, nullptr));
  HR_TRY(catalog->Access([&] {
    catalog->database_ = std::make_unique<SQLite::Database>(path.string(), SQLite::OPEN_READWRITE,
                                                            kBusyMilliseconds);
    // A rollback journal, unlike a write-ahead log, keeps no copy of a discarded letter.
    catalog->database_->exec(
        "PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON; PRAGMA main.secure_delete = ON;"
        "PRAGMA temp.secure_delete = OFF; PRAGMA main.page_size = 16384;");
    return catalog->Migrate();
  }));
  return catalog;
}

Status Catalog::Migrate() {
  const auto version = [&] { return database_->execAndGet("PRAGMA user_version").getUInt(); };
  if (version() == kMigrations.size()) return {};
  SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
  if (version() > kMigrations.size()) {
    return Failed("the state folder {} was written by a newer Headrace", DisplayPath(state_));
  }
  for (size_t next = version(); next < kMigrations.size(); ++next)
    database_->exec(kMigrations[next]);
  database_->exec(fmt::format("PRAGMA user_version = {}", kMigrations.size()));
  transaction.commit();
  return {};
}

Result<std::vector<PipelineRecord>> Catalog::Pipelines() {
  return Access([&]() -> Result<std::vector<PipelineRecord>> {
    std::vector<PipelineRecord> pipelines;
    for (auto row =
             Query(*database_, "SELECT id, key, recipe, last_commit FROM pipelines ORDER BY id");
         row.executeStep();) {
      pipelines.push_back({row.getColumn(0).getInt64(), row.getColumn(1), row.getColumn(2),
                           static_cast<uint64_t>(row.getColumn(3).getInt64())});
    }
    return pipelines;
  });
}

Result<PipelineRecord> Catalog::Register(const std::string& key) {
  return Access([&]() -> Result<PipelineRecord> {
    Query(*database_, "INSERT OR IGNORE INTO pipelines (key) VALUES (?)", key).exec();
    HR_ASSIGN(const auto pipelines, Pipelines());
    return *std::ranges::find(pipelines, key, &PipelineRecord::key);
  });
}

Result<File> Catalog::OpenLock(const PipelineRecord& pipeline) const {
  return File::Open(state_ / fmt::format("pipeline-{}.lock", pipeline.id), O_RDWR | O_CREAT, 0600);
}

Result<Checkpoint> Catalog::CheckpointOf(int64_t pipeline, const std::string& sink) {
  return Access([&]() -> Result<Checkpoint> { return ReadCheckpoint(pipeline, sink); });
}

Checkpoint Catalog::ReadCheckpoint(int64_t pipeline, const std::string& sink) {
  Checkpoint checkpoint;
  auto row = Query(*database_,
                   "SELECT split, records, cursor FROM positions WHERE pipeline = ? AND sink = ?",
                   pipeline, sink);
  while (row.executeStep()) {
    checkpoint[row.getColumn(0)] = {static_cast<uint64_t>(row.getColumn(1).getInt64()),
                                    row.getColumn(2)};
  }
  return checkpoint;
}

Result<Samples> Catalog::SamplesOf(int64_t pipeline) {
  return Access([&]() -> Result<Samples> {
    Samples samples;
    auto row = Query(
        *database_, "SELECT stage, original, layout FROM samples WHERE pipeline = ? ORDER BY rowid",
        pipeline);
    while (row.executeStep())
      samples[row.getColumn(0).getUInt()].push_back(
          {row.getColumn(1).getString(), row.getColumn(2).getString()});
    return samples;
  });
}

Result<std::string> Catalog::SchemaOf(int64_t pipeline, const std::string& step) {
  return Access([&]() -> Result<std::string> {
    auto row = Query(*database_, "SELECT snapshot FROM schemas WHERE pipeline = ? AND step = ?",
                     pipeline, step);
    return row.executeStep() ? row.getColumn(0).getString() : "";
  });
}

Status Catalog::Reset(int64_t pipeline) {
  return Access([&] {
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    Query(*database_, "DELETE FROM positions WHERE pipeline = ?", pipeline).exec();
    Query(*database_, "DELETE FROM samples WHERE pipeline = ?", pipeline).exec();
    Query(*database_, "DELETE FROM owed_calls WHERE pipeline = ?", pipeline).exec();
    transaction.commit();
    return Status();
  });
}

Status Catalog::Decide(const Decision& decision, const PrepareSinks& prepare) {
  return Access([&]() -> Status {
    const int64_t pipeline = decision.pipeline;
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    HR_TRY(SettleLetters(decision));
    for (const auto& [stage, originals] : decision.samples) {
      Query(*database_, "DELETE FROM samples WHERE pipeline = ? AND stage = ?", pipeline, stage)
          .exec();
      auto insert = Query(*database_, "INSERT INTO samples VALUES (?, ?, ?, ?)");
      for (const StoredRecord& original : originals)
        Bind(insert, pipeline, stage, Blob{original.text}, Blob{original.layout}).exec();
    }
    for (const auto& [step, snapshot] : decision.schemas) {
      Query(*database_, "INSERT OR REPLACE INTO schemas VALUES (?, ?, ?)", pipeline, step,
            Blob{snapshot})
          .exec();
    }

    for (const OwedCall& call : decision.calls) {
      Query(*database_, "INSERT INTO owed_calls VALUES (NULL, ?, ?, ?, ?, ?)", pipeline, call.hook,
            call.commit, call.event, call.rows)
          .exec();
    }

    auto count =
        Query(*database_, "SELECT count(*) FROM dead_letters WHERE pipeline = ?", pipeline);
    count.executeStep();
    const int64_t dead_letters = count.getColumn(0);
    count.reset();
    HR_ASSIGN(const auto prepared, prepare(dead_letters));
    for (const PendingCommit& commit : prepared) {
      if (!commit.moves.empty()) {
        Checkpoint checkpoint = ReadCheckpoint(pipeline, commit.sink);
        HR_TRY(Advance(checkpoint, commit.moves));
      }
      Query(*database_, "INSERT INTO pending_commits VALUES (?, ?, ?, ?)", pipeline, commit.sink,
            Blob{commit.prepared}, Dump(commit.moves))
          .exec();
    }
    Query(*database_,
          "UPDATE pipelines SET last_commit = ?, recipe = coalesce(nullif(?, ''), recipe) WHERE id "
          "= ?",
          decision.id, decision.recipe, pipeline)
        .exec();
    transaction.commit();
    return {};
  });
}

Result<std::vector<PendingCommit>> Catalog::Pending(int64_t pipeline) {
  return Access([&]() -> Result<std::vector<PendingCommit>> {
    std::vector<PendingCommit> pending;
    auto row =
        Query(*database_,
              "SELECT sink, prepared, moves FROM pending_commits WHERE pipeline = ? ORDER BY rowid",
              pipeline);
    while (row.executeStep()) {
      pending.push_back({row.getColumn(0), row.getColumn(1).getString(),
                         Json::parse(row.getColumn(2).getString())});
    }
    return pending;
  });
}

Status Catalog::Complete(int64_t pipeline, const PendingCommit& commit) {
  return Access([&] {
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    auto store = Query(*database_, "INSERT OR REPLACE INTO positions VALUES (?, ?, ?, ?, ?)");
    for (const auto& [split, move] : commit.moves)
      Bind(store, pipeline, commit.sink, split, move.to.records, move.to.cursor).exec();
    Query(*database_, "DELETE FROM pending_commits WHERE pipeline = ? AND sink = ?", pipeline,
          commit.sink)
        .exec();
    transaction.commit();
    return Status();
  });
}

Result<std::vector<OwedCall>> Catalog::OwedCalls(int64_t pipeline) {
  return Access([&]() -> Result<std::vector<OwedCall>> {
    std::vector<OwedCall> calls;
    auto row = Query(*database_,
                     "SELECT hook, commit_id, event, rows, id FROM owed_calls WHERE pipeline = ?"
                     " ORDER BY id",
                     pipeline);
    while (row.executeStep()) {
      calls.push_back({row.getColumn(0), static_cast<uint64_t>(row.getColumn(1).getInt64()),
                       row.getColumn(2), row.getColumn(3), row.getColumn(4).getInt64()});
    }
    return calls;
  });
}

Status Catalog::ForgetCall(int64_t id) {
  return Access([&] {
    Query(*database_, "DELETE FROM owed_calls WHERE id = ?", id).exec();
    return Status();
  });
}

}  // namespace headrace
