#pragma once

// The files in `.hoodie/` that record each action, and the names of the base files that they cover.

#include "tables/table_log.h"

namespace headrace::tables::hudi {

/// `folder/id_task-0-0_instant.parquet`. It refers to the text that it was parsed from.
struct BaseFileName {
  /// The folder and the id, which all versions of the file share.
  std::string_view group;
  std::string_view folder;
  std::string_view name;
  std::string_view id;
  std::string_view task;
  std::string_view instant;

  static std::optional<BaseFileName> Parse(std::string_view path);
};

/// `name` alone in the table's own folder, which is empty.
std::string PathIn(std::string_view folder, std::string_view name);

/// The base files in `folder`, or in the whole table, committed or not.
Result<std::vector<StoredEntry>> ListBaseFiles(Store& store,
                                               const std::optional<std::string>& folder = {});

/// A `commit` or a `replacecommit`, which can also retire file groups.
struct Action {
  std::string instant;
  bool replaces = false;
  // The rest are known of one that was listed.
  Instant completed{};
  /// Of the file that completed it.
  uint64_t bytes = 0;
  /// Another program has scheduled it, and will carry it out later.
  bool has_plan = false;

  std::string requested_path() const;
  std::string inflight_path() const;
  std::string completed_path() const;
};

/// The active timeline, from some instant on. Each list is oldest first.
struct Timeline {
  std::vector<Action> completed;
  std::vector<Action> pending;
  std::vector<std::string> savepoints;
  bool is_being_restored = false;
  /// Of any kind of action.
  std::string last_instant;

  static Result<Timeline> List(Store& store, const std::string& from = {});

  /// Null unless it is completed.
  const Action* Find(std::string_view instant) const;
  bool IsPending(std::string_view instant) const;
  /// Also true of all that came before the active timeline, as it is in Hudi.
  bool IsCommitted(std::string_view instant) const;
};

/// The present time, or else the millisecond after `last`.
Result<std::string> NextInstant(const std::string& last, bool is_in_utc);

struct WrittenFile {
  /// Without its partition.
  DataFile file;
  /// The instant of the version that it supersedes, or empty.
  std::string previous{};
};

/// What a completed action did.
struct CommitMetadata {
  std::string operation{};
  /// Avro. Empty if it is not recorded.
  std::string schema{};
  /// 0 in another program's commit.
  int64_t note = 0;
  std::vector<WrittenFile> written{};
  std::vector<std::string> replaced_groups{};
  /// Negative if it is not known.
  int64_t rows_added = -1;

  static Result<CommitMetadata> Read(Store& store, const Action& action);
  std::string ToJson(const Action& action) const;
};

/// The last note among the commits that Hudi has moved out of the active timeline, or 0.
Result<int64_t> FindArchivedNote(Store& store);

}  // namespace headrace::tables::hudi
