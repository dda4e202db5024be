#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "core/secrets.h"
#include "core/text.h"
#include "storage/bucket.h"

namespace headrace {
namespace {

constexpr uint64_t kBlockBytes = uint64_t{1} << 20;
constexpr uint64_t kLargeReadBytes = 4 * kBlockBytes;

/// Parquet is read a page of each column at a time, which would be a request each. So small reads
/// fetch whole blocks, and those are kept on disk.
class ObjectFile final : public StoredFile {
 public:
  ObjectFile(Bucket& bucket, StoredEntry entry) : bucket_(bucket), entry_(std::move(entry)) {}

  uint64_t size() const override { return entry_.size; }
  std::string tag() const override { return entry_.tag; }

  Status ReadAt(std::span<char> into, uint64_t offset) override {
    if (into.empty()) return {};
    if (into.size() >= std::min(kLargeReadBytes, size())) return Fetch(into, offset);
    for (uint64_t block = offset / kBlockBytes; block * kBlockBytes < offset + into.size(); ++block)
      HR_TRY(Keep(block));
    HR_ASSIGN(const size_t count, copy_.ReadAt(into, offset));
    return count == into.size() ? Status() : bucket_.Fault("read", entry_.path, "it ends too soon");
  }

 private:
  Status Fetch(std::span<char> into, uint64_t offset) {
    HR_ASSIGN(const bool is_same, bucket_.GetRange(entry_, into, offset));
    return is_same ? Status() : bucket_.Fault("read", entry_.path, "it changed while it was read");
  }

  Status Keep(uint64_t block) {
    if (const std::scoped_lock lock(mutex_); kept_.contains(block)) return {};
    const uint64_t offset = block * kBlockBytes;
    std::string bytes(std::min(kBlockBytes, size() - offset), '\0');
    HR_TRY(Fetch(bytes, offset));
    const std::scoped_lock lock(mutex_);
    if (!copy_.is_open()) {
      HR_ASSIGN(copy_, File::Temporary());
    }
    if (lseek(copy_.fd(), static_cast<off_t>(offset), SEEK_SET) < 0)
      return SystemError("write", copy_.name());
    HR_TRY(copy_.Write(bytes));
    kept_.insert(block);
    return {};
  }

  Bucket& bucket_;
  StoredEntry entry_;
  std::mutex mutex_;  // Guards writing these:
  File copy_;
  std::set<uint64_t> kept_;
};

/// Gathers the content on disk, from where a failed request can be sent again.
class ObjectUpload final : public Upload {
 public:
  ObjectUpload(Bucket& bucket, std::string key, File spool)
      : bucket_(bucket), key_(std::move(key)), spool_(std::move(spool)) {}

  const File& file() const override { return spool_; }

  Status Finish() override {
    HR_ASSIGN(File copy, File::Duplicate(spool_.fd(), spool_.name()));
    HR_ASSIGN(const auto content, AsStoredFile(std::move(copy)));
    return bucket_.PutFile(key_, *content);
  }

 private:
  Bucket& bucket_;
  std::string key_;
  File spool_;
};

/// Some servers that speak S3 accept a condition and ignore it, and would so lose commits.
Status CheckConditions(Bucket& bucket, const std::string& prefix) {
  static std::mutex mutex;
  static std::set<const Bucket*> checked;
  const std::scoped_lock lock(mutex);
  if (checked.contains(&bucket)) return {};
  const std::string key = prefix + ".headrace-probe-" + UniqueId();
  HR_TRY(bucket.Put(key, "first", Bucket::kAbsent));
  HR_ASSIGN(const auto if_absent, bucket.Put(key, "second", Bucket::kAbsent));
  HR_ASSIGN(const auto if_other, bucket.Put(key, "third", "1"));
  HR_TRY(bucket.Remove(key));
  if (if_absent || if_other) {
    return Failed(
               "the server of {} ignores the conditions of writes, so commits there would not be "
               "safe",
               bucket.url())
        .Hint(
            "it must honour If-None-Match and If-Match, or ifGenerationMatch; a newer version may");
  }
  checked.insert(&bucket);
  return {};
}

class BucketStore final : public Store {
 public:
  BucketStore(Bucket& bucket, const std::string& prefix)
      : bucket_(bucket),
        prefix_(prefix.empty() ? "" : prefix + '/'),
        uri_(prefix.empty() ? bucket.url() : bucket.url() + '/' + prefix) {}

  const std::string& uri() const override { return uri_; }

  Result<std::unique_ptr<StoredFile>> Open(const std::string& path) override {
    HR_ASSIGN(std::optional<StoredEntry> entry, bucket_.Stat(prefix_ + path));
    if (!entry) return nullptr;
    return std::make_unique<ObjectFile>(bucket_, std::move(*entry));
  }

  Result<std::optional<std::string>> Read(const std::string& path) override {
    HR_ASSIGN(std::optional<Bucket::Object> object, bucket_.Get(prefix_ + path));
    if (!object) return std::nullopt;
    return std::optional(std::move(object->bytes));
  }

  Result<std::vector<StoredEntry>> List(const std::string& folder,
                                        const Listing& listing) override {
    const std::string prefix =
        prefix_ + folder + (folder.empty() || folder.ends_with('/') ? "" : "/");
    // SeaweedFS lists nothing when it is asked to start after the prefix itself.
    const std::string after = prefix_ + listing.after > prefix ? prefix_ + listing.after : "";
    HR_ASSIGN(std::vector<StoredEntry> entries, bucket_.List(prefix, {listing.recursive, after}));
    // Consoles and Hadoop mark folders with empty objects.
    std::erase_if(entries, [&](const StoredEntry& entry) {
      return entry.path <= after || entry.path.ends_with('/') || entry.path.ends_with("_$folder$");
    });
    for (StoredEntry& entry : entries) entry.path.erase(0, prefix_.size());
    std::ranges::sort(entries, {}, &StoredEntry::path);
    return entries;
  }

  Result<std::unique_ptr<Upload>> Create(const std::string& path) override {
    HR_ASSIGN(File spool, File::Temporary());
    return std::make_unique<ObjectUpload>(bucket_, prefix_ + path, std::move(spool));
  }

  Status Write(const std::string& path, std::string_view bytes) override {
    return bucket_.Put(prefix_ + path, bytes, std::nullopt).status();
  }

  Result<bool> CreateIfAbsent(const std::string& path, std::string_view bytes) override {
    HR_TRY(CheckConditions(bucket_, prefix_));
    HR_ASSIGN(const auto tag, bucket_.Put(prefix_ + path, bytes, Bucket::kAbsent));
    if (tag) return true;
    HR_ASSIGN(const std::optional<std::string> present, Read(path));
    return present == bytes;
  }

  Status Remove(const std::string& path) override { return bucket_.Remove(prefix_ + path); }

  Status Rename(const std::vector<Renaming>& files) override {
    std::set<std::string> folders;
    std::map<std::string, StoredEntry> present;
    for (const auto& [from, to] : files) {
      const std::string key = prefix_ + from;
      if (const auto [folder, is_new] = folders.insert(key.substr(0, key.rfind('/') + 1)); is_new) {
        HR_ASSIGN(const std::vector<StoredEntry> entries, bucket_.List(*folder, {}));
        for (const StoredEntry& entry : entries) present[entry.path] = entry;
      }
      if (!present.contains(key)) continue;
      HR_TRY(bucket_.Copy(present[key], prefix_ + to));
      HR_TRY(bucket_.Remove(key));
    }
    return {};
  }

  Result<std::unique_ptr<Lease>> Lock(const std::string& path) override {
    HR_TRY(CheckConditions(bucket_, prefix_));
    return TakeLease(bucket_, prefix_ + path);
  }

 private:
  Bucket& bucket_;
  std::string prefix_;
  std::string uri_;
};

}  // namespace

Error Bucket::Fault(std::string_view doing, const std::string& key, std::string_view reason) const {
  return Failed("cannot {} {}/{}: {}", doing, url_, key, MaskSecrets(reason));
}

std::shared_ptr<Store> NewBucketStore(Bucket& bucket, const std::string& prefix) {
  return std::make_shared<BucketStore>(bucket, prefix);
}

}  // namespace headrace
