#include "storage/store.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/module.h"
#include "storage/bucket.h"

namespace headrace {
namespace {

bool IsBucketName(std::string_view name) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
  return !name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos;
}

Result<Bucket*> SharedBucket(bool is_gcs, const std::string& name) {
  static const Result<const BucketsModule*> kModule =
      LoadModule<BucketsModule>("buckets", "HeadraceBucketsModule");
  static std::mutex mutex;
  // Never destroyed, since the libraries' own globals go first at exit.
  static auto& buckets = *new std::map<std::pair<bool, std::string>, std::unique_ptr<Bucket>>();
  HR_TRY(kModule);
  const std::scoped_lock lock(mutex);
  return Guarded("cannot set up the bucket's client", [&]() -> Result<Bucket*> {
    std::unique_ptr<Bucket>& bucket = buckets[{is_gcs, name}];
    if (!bucket) bucket = (is_gcs ? (*kModule)->open_gcs : (*kModule)->open_s3)(name);
    return bucket.get();
  });
}

Result<std::shared_ptr<Store>> OpenRemote(const std::string& url) {
  const size_t start = url.find("://") + 3;
  const size_t end = std::min(url.find('/', start), url.size());
  const std::string name = url.substr(start, end - start);
  if (!IsBucketName(name)) {
    // The URL is not repeated, since this is how one with a password in it fails.
    return BadUsage("a bucket's name, after {}, can have only letters, digits, `.`, `-` and `_`",
                    url.substr(0, start))
        .Hint("credentials and endpoints go in the environment, not in the URL");
  }
  std::string prefix = url.substr(std::min(end + 1, url.size()));
  while (prefix.ends_with('/')) prefix.pop_back();
  HR_ASSIGN(Bucket* const bucket, SharedBucket(url.starts_with("gs:"), name));
  return NewBucketStore(*bucket, prefix);
}

}  // namespace

bool IsRemote(std::string_view location) {
  return location.starts_with("s3://") || location.starts_with("s3a://") ||
         location.starts_with("gs://");
}

Result<std::shared_ptr<Store>> OpenStore(const std::string& location) {
  if (IsRemote(location)) return OpenRemote(location);
  if (location.starts_with("file:"))
    return NewLocalStore(location.substr(location.starts_with("file://") ? 7 : 5));
  if (location.starts_with('/')) return NewLocalStore(location);
  return BadUsage("there is no storage of the kind that {} names", location);
}

}  // namespace headrace
