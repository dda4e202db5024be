// A lease is an object that its holder keeps rewriting. One that has stood still for a while, by
// the watch of whoever wants it, is taken over. So no two clocks need agree.

#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

#include "core/text.h"
#include "storage/bucket.h"

namespace headrace {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kRenewal(2'000);
constexpr milliseconds kLapse(10'000);
constexpr milliseconds kTimeBetweenLooks(250);
constexpr std::string_view kReleased = "released ";

/// Unlike the steady clock, it runs on while the machine sleeps.
milliseconds Uptime() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return milliseconds((now.tv_sec * 1000) + (now.tv_nsec / 1'000'000));
}

class BucketLease final : public Lease {
 public:
  BucketLease(Bucket& bucket, std::string key, std::string tag)
      : bucket_(bucket), key_(std::move(key)), tag_(std::move(tag)) {}

  ~BucketLease() override {
    if (!renewer_.joinable()) return;
    renewer_.request_stop();
    renewer_.join();
    // If this fails, the lease lapses.
    if (!is_lost_) std::ignore = bucket_.Put(key_, std::string(kReleased) + holder_, tag_);
  }

  /// False if another was quicker.
  Result<bool> Take() {
    HR_TRY(Renew());
    if (is_lost_) return false;
    renewer_ = std::jthread([this](const std::stop_token& stop) { KeepRenewing(stop); });
    return true;
  }

  Status Confirm() override {
    const std::scoped_lock lock(mutex_);
    if (!is_lost_ && Uptime() - renewed_ > kLapse / 2) HR_TRY(Renew());
    if (!is_lost_) return {};
    return Failed("another writer has taken over {}/{} while this one was stalled", bucket_.url(),
                  key_);
  }

 private:
  void KeepRenewing(const std::stop_token& stop) {
    std::condition_variable_any timer;
    std::unique_lock lock(mutex_);
    while (!is_lost_ &&
           !timer.wait_for(lock, stop, kRenewal, [&] { return stop.stop_requested(); })) {
      // Confirm reports an outage that lasts.
      std::ignore = Renew();
    }
  }

  Status Renew() {
    const milliseconds started = Uptime();
    // The count changes the tag, which on S3 is a hash of the content.
    const std::string content = fmt::format("{} {}", holder_, ++renewals_);
    for (;;) {
      HR_ASSIGN(const auto tag, bucket_.Put(key_, content, tag_));
      if (tag) {
        tag_ = *tag;
        break;
      }
      // This write or an earlier one of ours may have arrived although its answer did not.
      HR_ASSIGN(const auto present, bucket_.Get(key_));
      is_lost_ = !present || !present->bytes.starts_with(holder_) || present->tag == tag_;
      if (is_lost_) return {};
      tag_ = present->tag;
      if (present->bytes == content) break;
    }
    renewed_ = started;
    return {};
  }

  Bucket& bucket_;
  std::string key_;
  std::string holder_ = UniqueId();

  std::mutex mutex_;
  std::string tag_;
  uint64_t renewals_ = 0;
  milliseconds renewed_{};
  bool is_lost_ = false;
  std::jthread renewer_;
};

}  // namespace

Result<std::unique_ptr<Lease>> TakeLease(Bucket& bucket, const std::string& key) {
  HR_ASSIGN(std::optional<Bucket::Object> seen, bucket.Get(key));
  const std::string first_tag = seen ? seen->tag : "";
  for (const milliseconds since = Uptime(); seen && !seen->bytes.starts_with(kReleased);) {
    if (seen->tag != first_tag) return nullptr;
    if (Uptime() - since > kLapse) break;
    std::this_thread::sleep_for(kTimeBetweenLooks);
    HR_ASSIGN(seen, bucket.Get(key));
  }
  auto lease =
      std::make_unique<BucketLease>(bucket, key, seen ? seen->tag : std::string(Bucket::kAbsent));
  HR_ASSIGN(const bool is_taken, lease->Take());
  if (!is_taken) return nullptr;
  return lease;
}

}  // namespace headrace
