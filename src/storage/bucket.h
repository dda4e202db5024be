#pragma once

#include "storage/store.h"

namespace headrace {

/// The requests that S3 and GCS have in common. An entry's path is its whole key. Faults that may
/// pass have been retried, so a conditional write can be refused because of its own first attempt.
/// Thread-safe.
class Bucket {
 public:
  struct Object {
    std::string bytes;
    std::string tag;
  };

  /// The condition of a Put that must be the first.
  static constexpr std::string_view kAbsent{};

  explicit Bucket(std::string url) : url_(std::move(url)) {}
  virtual ~Bucket() = default;

  /// Such as `s3://name`.
  const std::string& url() const { return url_; }
  /// "cannot `doing` URL: reason", without any secret.
  Error Fault(std::string_view doing, const std::string& key, std::string_view reason) const;

  virtual Result<std::optional<StoredEntry>> Stat(const std::string& key) = 0;
  virtual Result<std::optional<Object>> Get(const std::string& key) = 0;
  /// False if the object is no longer the one that `entry` describes.
  virtual Result<bool> GetRange(const StoredEntry& entry, std::span<char> into,
                                uint64_t offset) = 0;
  /// `prefix` is empty or ends in `/`. The answer may start at `listing.after`, or before it.
  virtual Result<std::vector<StoredEntry>> List(const std::string& prefix,
                                                const Store::Listing& listing) = 0;

  /// The new tag, or nothing if the object did not have `if_tag`.
  virtual Result<std::optional<std::string>> Put(const std::string& key, std::string_view bytes,
                                                 std::optional<std::string_view> if_tag) = 0;
  /// Holds only a part of the file in memory.
  virtual Status PutFile(const std::string& key, StoredFile& file) = 0;
  virtual Status Copy(const StoredEntry& from, const std::string& to) = 0;
  virtual Status Remove(const std::string& key) = 0;

 private:
  std::string url_;
};

/// The cloud providers' libraries, which only runs that name a bucket load. Credentials come from
/// where those libraries look for them.
struct BucketsModule {
  std::unique_ptr<Bucket> (*open_s3)(const std::string& name);
  std::unique_ptr<Bucket> (*open_gcs)(const std::string& name);
};

/// `bucket` outlives the store. `prefix` has no `/` at either end.
std::shared_ptr<Store> NewBucketStore(Bucket& bucket, const std::string& prefix);

/// See Store::Lock.
Result<std::unique_ptr<Lease>> TakeLease(Bucket& bucket, const std::string& key);

}  // namespace headrace
