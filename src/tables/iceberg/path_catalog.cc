// A table that is known by its folder alone. A commit is the creation of the next metadata file.

#include "core/log.h"
#include "core/text.h"
#include "tables/iceberg/catalog.h"
#include "tables/uuid.h"

namespace headrace::tables::iceberg {
namespace {

constexpr std::string_view kFolder = "metadata/";
constexpr std::string_view kSuffix = ".metadata.json";
constexpr auto kHintPath = "metadata/version-hint.text";
/// Stands where a catalog puts a random UUID, so that two of our writers contend for one name.
constexpr std::string_view kOurUuid = "00000000-0000-4000-8000-000000000000";
constexpr int64_t kDefaultVersionsKept = 100;

/// A metadata file: `v7`, or `00007-UUID` in a table that a catalog created.
struct Version {
  uint64_t number = 0;
  /// Empty if there is no table.
  std::string stem{};
  Instant written{};

  bool is_of_catalog() const { return !stem.empty() && !stem.starts_with('v'); }
  bool is_unknown_to_catalog() const { return stem.ends_with(kOurUuid); }
  std::string path() const { return fmt::format("{}{}{}", kFolder, stem, kSuffix); }
  /// As PyIceberg and DuckDB read it, with no line break.
  std::string hint() const { return is_of_catalog() ? stem : std::to_string(number); }

  Version Next() const {
    return {number + 1, is_of_catalog() ? fmt::format("{:05}-{}", number + 1, kOurUuid)
                                        : fmt::format("v{}", number + 1)};
  }
};

Error Diverged(const Version& one, const Version& other) {
  return Failed("its history has split: {} and {} do not follow one from the other", one.path(),
                other.path())
      .Hint(
          "a catalog has committed to it too. Use the table through the catalog, or move away the "
          "metadata files of the history that you do not want");
}

class PathCatalog final : public Catalog {
 public:
  explicit PathCatalog(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  const std::shared_ptr<Store>& store() const override { return store_; }
  bool knows_all_versions() const override { return !version_.is_of_catalog(); }

  Result<MetadataPtr> Load() override {
    HR_ASSIGN(Version newest, FindNewest());
    if (!metadata_ || newest.stem != version_.stem) {
      HR_ASSIGN(metadata_, Read(newest));
      version_ = std::move(newest);
    }
    return metadata_;
  }

  Result<MetadataPtr> Commit(Proposal proposal) override {
    HR_ASSIGN(const Version newest, FindNewest());
    if (newest.stem != version_.stem) return nullptr;
    const Version next = version_.Next();
    Stamp(proposal.result);
    HR_ASSIGN(const bool was_free, store_->CreateIfAbsent(next.path(), proposal.result.Print()));
    if (!was_free) return nullptr;
    HR_TRY(ConfirmNotStale(next, proposal.result));
    if (next.is_of_catalog() && !std::exchange(has_warned_, true)) {
      Log("warning: a catalog created the table in {}, and does not see commits that are made by "
          "path. Read the table by its path, or register its newest metadata file with the catalog",
          store_->uri());
    }
    version_ = next;
    metadata_ = std::make_shared<Metadata>(std::move(proposal.result));
    HR_TRY(WriteHint());
    return metadata_;
  }

  Status Repair() override {
    if (version_.stem.empty() || (version_.is_of_catalog() && !version_.is_unknown_to_catalog()))
      return {};
    HR_ASSIGN(const std::optional<std::string> hint, store_->Read(kHintPath));
    return hint == version_.hint() ? Status() : WriteHint();
  }

  Status RemoveOldVersions(Instant cutoff) override {
    HR_ASSIGN(const std::vector<Version> versions, List());
    HR_TRY(Repair());
    const bool is_capped = Member(metadata_->properties(), kRemoveOldVersionsKey) == "true";
    // Oldest first and never the last two, which is what ConfirmNotStale counts on.
    for (size_t i = 0; i + 2 < versions.size(); ++i) {
      const bool is_surplus = is_capped && versions.size() - i > VersionsKept() + 1;
      if (!is_surplus && versions[i + 1].written > cutoff) break;
      HR_TRY(store_->Remove(versions[i].path()));
    }
    return {};
  }

 private:
  size_t VersionsKept() const {
    return std::max<int64_t>(
        1, NumberOr(metadata_->properties(), "write.metadata.previous-versions-max",
                    kDefaultVersionsKept));
  }

  Result<bool> Exists(const Version& version) const {
    HR_ASSIGN(const auto file, store_->Open(version.path()));
    return file != nullptr;
  }

  /// Oldest first. Fails if they are not of one history.
  Result<std::vector<Version>> List() const {
    HR_ASSIGN(const std::vector<StoredEntry> entries, store_->List(std::string(kFolder), {}));
    std::vector<Version> versions;
    for (const StoredEntry& entry : entries) {
      std::string_view stem = std::string_view(entry.path).substr(kFolder.size());
      if (stem.ends_with(".gz.metadata.json") || stem.ends_with(".metadata.json.gz")) {
        return Failed("compressed metadata files are not supported")
            .Hint("use the table through a REST catalog");
      }
      if (!stem.ends_with(kSuffix)) continue;
      stem.remove_suffix(kSuffix.size());
      const auto number =
          ParseCount(stem.starts_with('v') ? stem.substr(1) : stem.substr(0, stem.find('-')));
      if (number) versions.push_back({*number, std::string(stem), entry.modified});
    }
    std::ranges::stable_sort(versions, {}, &Version::number);
    for (size_t i = 1; i < versions.size(); ++i) {
      const Version& one = versions[i - 1];
      const Version& other = versions[i];
      // A catalog's lost races leave twins too, which matter only at the end.
      const bool twins_matter =
          one.is_unknown_to_catalog() || other.is_unknown_to_catalog() || i + 1 == versions.size();
      if (one.is_of_catalog() != other.is_of_catalog() ||
          (one.number == other.number && twins_matter))
        return Diverged(one, other);
    }
    return versions;
  }

  /// The hint is for other readers: it can lag, so we never rely on it.
  Result<Version> FindNewest() const {
    if (version_.stem.starts_with('v')) {
      HR_ASSIGN(Version newest, LastInRunFrom(version_));
      HR_ASSIGN(const bool is_retained, Exists(newest));
      if (is_retained) return newest;
    }
    HR_ASSIGN(const std::vector<Version> versions, List());
    return versions.empty() ? Version() : versions.back();
  }

  Result<Version> LastInRunFrom(Version version) const {
    for (;; version = version.Next()) {
      HR_ASSIGN(const bool has_next, Exists(version.Next()));
      if (!has_next) return version;
    }
  }

  Result<MetadataPtr> Read(const Version& version) const {
    if (version.stem.empty())
      return std::make_shared<Metadata>(Metadata::Blank(NewUuid(), store_->uri()));
    HR_ASSIGN(const std::optional<std::string> text, store_->Read(version.path()));
    if (!text) return Failed("{} was removed while it was read", version.path());
    Json members = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
    if (!members.is_object()) return Failed("{} is damaged", version.path());
    HR_ASSIGN(Metadata metadata, Metadata::Parse(std::move(members)));
    return std::make_shared<Metadata>(std::move(metadata));
  }

  /// What a catalog's server would add.
  void Stamp(Metadata& next) const {
    const int64_t before = metadata_->Number("last-updated-ms");
    const Instant now = next.turns.empty() ? Now() : std::max(Now(), next.turns.back().time);
    next.members["last-updated-ms"] = std::max(before, now.time_since_epoch().count());
    if (version_.stem.empty()) return;
    Json& log = next.members["metadata-log"];
    log.push_back({{"timestamp-ms", before},
                   {"metadata-file", metadata_->location() + '/' + version_.path()}});
    while (log.size() > VersionsKept()) log.erase(log.begin());
  }

  /// A name is also free if its file has expired, as it can while a writer is paused. Then the one
  /// before it has gone too.
  Status ConfirmNotStale(const Version& created, const Metadata& content) const {
    bool is_sound = false;
    if (version_.stem.empty()) {
      HR_ASSIGN(const Version newest, FindNewest());
      HR_ASSIGN(const MetadataPtr metadata, Read(newest));
      is_sound = metadata->members["table-uuid"] == content.members["table-uuid"];
    } else {
      HR_ASSIGN(is_sound, Exists(version_));
    }
    if (is_sound) return {};
    HR_TRY(store_->Remove(created.path()));
    return Failed("another writer expired the version that this commit started from")
        .Hint("run again");
  }

  /// Goes on while there are newer versions, whose hint this may have overwritten.
  Status WriteHint() const {
    for (Version version = version_;;) {
      HR_TRY(store_->Write(kHintPath, version.hint()));
      HR_ASSIGN(Version newest, LastInRunFrom(version));
      if (newest.number == version.number) return {};
      version = std::move(newest);
    }
  }

  std::shared_ptr<Store> store_;
  Version version_;
  MetadataPtr metadata_;
  bool has_warned_ = false;
};

}  // namespace

Result<std::unique_ptr<Catalog>> OpenPathCatalog(const std::string& location) {
  HR_ASSIGN(std::shared_ptr<Store> store, OpenStore(location));
  return std::make_unique<PathCatalog>(std::move(store));
}

}  // namespace headrace::tables::iceberg
