#pragma once

// A table's metadata file, and the updates that lead from one to the next.

#include "tables/table_log.h"

namespace headrace::tables::iceberg {

/// A table property, and a key in the summary of each of our snapshots.
inline constexpr std::string_view kNoteKey = "headrace.note";
// In those summaries alone:
inline constexpr std::string_view kEarlierNoteKey = "headrace.earlier-note";
inline constexpr std::string_view kSpecKey = "headrace.spec-id";
inline constexpr std::string_view kRestoreKey = "headrace.restore";

inline constexpr std::string_view kRemoveOldVersionsKey =
    "write.metadata.delete-after-commit.enabled";

/// A member that may be absent or null.
const Json& Member(const Json& object, std::string_view name);
/// A member that is a whole number, or the text of one as in properties and summaries.
int64_t NumberOr(const Json& object, std::string_view name, int64_t otherwise);

struct SnapshotInfo {
  int64_t id = 0;
  /// -1 if it has none.
  int64_t parent = -1;
  int64_t sequence = 0;
  Instant time{};
  std::string manifest_list{};
  /// Negative if it is not recorded.
  int64_t schema_id = -1;
  Json summary{};
  /// All of its JSON, so that a commit need not print it again.
  std::string text{};
};

using SnapshotPtr = std::shared_ptr<const SnapshotInfo>;

struct SpecField {
  int source_id = 0;
  int id = 0;
  std::string name{};
  std::string transform{};
  /// Of its values. Null if we cannot write them.
  TypePtr type{};

  bool DividesLike(const SpecField& other) const {
    return source_id == other.source_id && transform == other.transform;
  }
};

struct Spec {
  int id = 0;
  std::vector<SpecField> fields{};

  Json Print() const;
};

struct Metadata {
  /// When a snapshot became the current one.
  struct Turn {
    int64_t snapshot;
    Instant time;
  };

  /// Every member but the two lists that grow with each commit, whether we know it or not.
  Json members;
  std::vector<SnapshotPtr> snapshots{};
  std::vector<Turn> turns{};

  /// Of a table that is yet to be created, and has no schema.
  static Metadata Blank(const std::string& uuid, const std::string& location);
  /// Fails on another format version, and on encryption.
  static Result<Metadata> Parse(Json members);
  std::string Print() const;
  /// Takes one of the REST protocol's updates, of the kinds that we send.
  void Apply(const Json& update);

  bool exists() const { return !members.at("schemas").empty(); }
  int64_t Number(std::string_view name) const { return NumberOr(members, name, -1); }
  const Json& properties() const { return Member(members, "properties"); }
  std::string location() const;
  /// Null if there is none.
  SnapshotPtr FindSnapshot(int64_t id) const;
  SnapshotPtr head() const { return FindSnapshot(Number("current-snapshot-id")); }
  /// That snapshot and its retained ancestors, newest first.
  std::vector<SnapshotPtr> Ancestry(int64_t id) const;
  /// The item of `list` whose `key` is `id`, or null.
  const Json& Find(std::string_view list, std::string_view key, int64_t id) const;
  const Json& schema() const { return Find("schemas", "schema-id", Number("current-schema-id")); }
  Result<Spec> FindSpec(int64_t id) const;
  Result<Spec> DefaultSpec() const { return FindSpec(Number("default-spec-id")); }
};

using MetadataPtr = std::shared_ptr<const Metadata>;

/// A commit in the making, in the REST protocol's terms.
struct Proposal {
  explicit Proposal(Metadata base);

  void Update(Json update);
  /// That the member `name` is still what it is in `result`, so call it before updates to that.
  void Require(std::string_view type, std::string_view name, std::string_view member);
  void RequireRef(const std::string& name, const Json& snapshot_id);

  /// The base with the updates applied.
  Metadata result;
  Json requirements = Json::array();
  Json updates = Json::array();
  /// The one that it adds, by which it can be recognised afterwards, or -1.
  int64_t snapshot = -1;
};

}  // namespace headrace::tables::iceberg
