#include "tables/delta/table_state.h"

#include <algorithm>

#include "core/text.h"
#include "tables/delta/file_actions.h"

namespace headrace::tables::delta {
namespace {

// A checkpoint costs in proportion to its actions, so larger ones are written less often.
constexpr uint64_t kActionsPerCommit = 16;
constexpr uint64_t kShortestInterval = 10;
constexpr uint64_t kLongestInterval = 100;

constexpr std::chrono::weeks kDefaultRemovalRetention{1};

}  // namespace

Result<TableState> TableState::At(Store& store, const LogListing& listing, int64_t version) {
  TableState state(store);
  if (const int64_t base = listing.CheckpointFor(version); base >= 0) {
    const std::vector<std::string>& parts = listing.checkpoints.at(base);
    HR_ASSIGN(Actions actions, ReadCheckpoint(store, parts));
    HR_TRY(state.Apply(std::move(actions), base));
    state.checkpoint_version_ = base;
    state.origin_ = {parts.front()};
  }
  while (state.version_ < version) {
    const std::string path = CommitPath(state.version_ + 1);
    HR_ASSIGN(const std::optional<std::string> text, store.Read(path));
    if (!text) return Failed("{} is missing, and no checkpoint stands in for it", path);
    HR_TRY(state.Advance(*text));
  }
  return state;
}

Result<TableState> TableState::Newest(Store& store) {
  HR_ASSIGN(const int64_t hint, LastCheckpoint(store));
  HR_ASSIGN(LogListing listing, LogListing::Of(store, hint));
  if (hint > 0 && listing.checkpoints.empty()) {
    HR_ASSIGN(listing, LogListing::Of(store));
  }
  if (listing.has_v2_checkpoint && listing.checkpoints.empty())
    return Failed("it uses v2 checkpoints (`v2Checkpoint`), which Headrace does not support");
  if (listing.newest() < 0 && (hint > 0 || !listing.files.empty()))
    return Failed("its log has neither a commit nor a whole checkpoint");
  Result<TableState> state = At(store, listing, listing.newest());
  if (state.ok()) return state;
  // Another writer may have cleaned the log, from behind a newer checkpoint, while it was read.
  HR_ASSIGN(const int64_t later_hint, LastCheckpoint(store));
  return later_hint > hint ? Newest(store) : state;
}

Status TableState::Advance(std::string_view text) {
  origin_ = {CommitPath(version_ + 1), Fingerprint(text)};
  return Guarded("cannot read " + origin_.path, [&]() -> Status {
    Actions actions = ParseCommit(text);
    if (actions.empty()) return Failed("{} is empty", origin_.path);
    return Apply(std::move(actions), version_ + 1);
  });
}

Status TableState::CatchUp() {
  const Origin start = origin_;
  while (true) {
    HR_ASSIGN(const std::optional<std::string> text, store_->Read(CommitPath(version_ + 1)));
    if (!text) break;
    HR_TRY(Advance(*text));
  }
  HR_ASSIGN(const bool is_unbroken, Holds(start));
  if (is_unbroken) return {};
  HR_ASSIGN(*this, Newest(*store_));
  return {};
}

Result<bool> TableState::IsStillLogged() const { return Holds(origin_); }

Result<bool> TableState::Holds(const Origin& origin) const {
  if (origin.path.empty()) {
    // Version 0 is only ever cleaned away from behind a checkpoint.
    HR_ASSIGN(const LogListing listing, LogListing::Of(*store_));
    return listing.checkpoints.empty() && !listing.has_v2_checkpoint;
  }
  if (origin.fingerprint.empty()) {
    HR_ASSIGN(const auto file, store_->Open(origin.path));
    return file != nullptr;
  }
  HR_ASSIGN(const std::optional<std::string> text, store_->Read(origin.path));
  return text && Fingerprint(*text) == origin.fingerprint;
}

Status TableState::ApplyDefinition(const Actions& actions) {
  bool has_changed = version_ < 0;
  for (const auto& [kind, body] : actions) {
    if (kind != "protocol" && kind != "metaData") continue;
    (kind == "protocol" ? definition_.protocol : definition_.metadata) = body;
    has_changed = true;
  }
  if (!has_changed) return {};
  HR_TRY(definition_.CheckReadable());
  definition_.schema = Json::parse(definition_.metadata.at("schemaString").get<std::string>());
  HR_ASSIGN(snapshot_.layout, definition_.Layout());
  return {};
}

Status TableState::Apply(Actions actions, int64_t version) {
  // The actions of one version have no order, and files are read in the light of its schema.
  HR_TRY(ApplyDefinition(actions));
  for (const auto& [kind, body] : actions) {
    if (kind == "remove") {
      const std::string path = PathOf(body, store_->uri());
      snapshot_.files.erase(path);
      removals_[path] = {
          body.at("path"),
          Instant(std::chrono::milliseconds(body.value("deletionTimestamp", int64_t{0})))};
    } else if (kind == "txn") {
      transactions_[body.at("appId")] = body;
      if (body["appId"] == kApplicationId) snapshot_.note = body.at("version");
    } else if (kind == "domainMetadata") {
      domains_[body.at("domain")] = body;
      if (body.value("removed", false)) domains_.erase(body["domain"]);
    }
  }
  for (auto& [kind, body] : actions) {
    if (kind != "add") continue;
    HR_ASSIGN(DataFile added, ReadAdd(std::move(body), snapshot_.layout, store_->uri()));
    const auto file = std::make_shared<const DataFile>(std::move(added));
    removals_.erase(file->path);
    snapshot_.files[file->path] = file;
  }
  version_ = version;
  snapshot_.commit = std::to_string(version);
  return {};
}

bool TableState::IsCheckpointDue() const {
  const uint64_t usual = std::clamp((snapshot_.files.size() + removals_.size()) / kActionsPerCommit,
                                    kShortestInterval, kLongestInterval);
  const uint64_t interval =
      ParseCount(definition_.Property("delta.checkpointInterval")).value_or(usual);
  return std::cmp_greater_equal(version_ - checkpoint_version_, interval) &&
         definition_.TakesOurCheckpoints();
}

/// Other writers' VACUUM needs them for the table's retention, and Expire while their commits last.
Status TableState::ForgetOldRemovals() {
  Instant limit =
      Now() -
      definition_.Interval("delta.deletedFileRetentionDuration").value_or(kDefaultRemovalRetention);
  const auto is_old = [&](const auto& removal) { return removal.second.time < limit; };
  if (std::ranges::none_of(removals_, is_old)) return {};
  HR_ASSIGN(const LogListing listing, LogListing::Of(*store_));
  if (!listing.commits.empty()) limit = std::min(limit, listing.commits.begin()->second);
  std::erase_if(removals_, is_old);
  return {};
}

Status TableState::Checkpoint() {
  // One that fails is not tried again with every commit.
  checkpoint_version_ = version_;
  HR_TRY(ForgetOldRemovals());
  Actions actions = {{"protocol", definition_.protocol}, {"metaData", definition_.metadata}};
  // A commit may leave these out, but readers insist on them in a checkpoint.
  actions.back().body.emplace("configuration", Json::object());
  actions.back().body["format"].emplace("options", Json::object());
  for (const auto& [id, body] : transactions_) actions.push_back({"txn", body});
  for (const auto& [name, body] : domains_) actions.push_back({"domainMetadata", body});
  for (const auto& [path, file] : snapshot_.files)
    actions.push_back({"add", WriteAdd(*file, snapshot_.layout, /*changes_data=*/false, {})});
  for (const auto& [path, removal] : removals_) {
    Json body;
    body["path"] = removal.uri;
    body["deletionTimestamp"] = removal.time.time_since_epoch().count();
    body["dataChange"] = false;
    actions.push_back({"remove", std::move(body)});
  }
  return WriteCheckpoint(*store_, version_, actions);
}

}  // namespace headrace::tables::delta
