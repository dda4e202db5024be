#include <google/cloud/storage/client.h>

#include <algorithm>

#include "core/text.h"
#include "storage/clients/clients.h"

namespace headrace {
namespace {

namespace cloud = google::cloud;
namespace gcs = google::cloud::storage;
using cloud::StatusCode;

cloud::Options Configuration() {
  // The library would otherwise keep trying for a quarter of an hour.
  constexpr int kRetries = 8;
  cloud::Options options;
  options.set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(kRetries).clone());
  options.set<gcs::BackoffPolicyOption>(
      gcs::ExponentialBackoffPolicy(std::chrono::milliseconds(100), std::chrono::seconds(5), 2)
          .clone());
  if (const std::string emulator =
          FirstVariable({"CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"});
      !emulator.empty()) {
    options.set<gcs::RestEndpointOption>(
        emulator.find("://") == std::string::npos ? "http://" + emulator : emulator);
    options.set<cloud::UnifiedCredentialsOption>(cloud::MakeInsecureCredentials());
  }
  return options;
}

/// The tag is the object's generation.
StoredEntry EntryOf(const gcs::ObjectMetadata& object) {
  return {object.name(), object.size(),
          std::chrono::time_point_cast<std::chrono::milliseconds>(object.updated()),
          std::to_string(object.generation())};
}

/// 0, which stands for no object, if the tag is empty.
int64_t GenerationOf(std::string_view tag) {
  return static_cast<int64_t>(ParseCount(tag).value_or(0));
}

bool IsAbsent(const cloud::Status& status) { return status.code() == StatusCode::kNotFound; }
bool IsUnmet(const cloud::Status& status) {
  return status.code() == StatusCode::kFailedPrecondition;
}

class GcsBucket final : public Bucket {
 public:
  explicit GcsBucket(std::string name)
      : Bucket("gs://" + name), name_(std::move(name)), client_(Configuration()) {}

  Result<std::optional<StoredEntry>> Stat(const std::string& key) override {
    const auto object = Client().GetObjectMetadata(name_, key);
    if (object) return EntryOf(*object);
    if (IsAbsent(object.status())) return std::nullopt;
    return Explain("read", key, object.status());
  }

  Result<std::optional<Object>> Get(const std::string& key) override {
    gcs::ObjectReadStream stream = Client().ReadObject(name_, key, AsStored());
    std::string bytes;
    for (std::string piece(size_t{64} << 10, '\0'); stream;) {
      stream.read(piece.data(), static_cast<std::streamsize>(piece.size()));
      bytes.append(piece, 0, stream.gcount());
    }
    if (IsAbsent(stream.status())) return std::nullopt;
    HR_TRY(Check("read", key, stream.status()));
    return Object{std::move(bytes), std::to_string(stream.generation().value_or(0))};
  }

  Result<bool> GetRange(const StoredEntry& entry, std::span<char> into, uint64_t offset) override {
    const auto start = static_cast<int64_t>(offset);
    const auto size = static_cast<int64_t>(into.size());
    gcs::ObjectReadStream stream =
        Client().ReadObject(name_, entry.path, gcs::Generation(GenerationOf(entry.tag)),
                            gcs::ReadRange(start, start + size), AsStored());
    stream.read(into.data(), size);
    if (IsAbsent(stream.status())) return false;
    HR_TRY(Check("read", entry.path, stream.status()));
    return stream.gcount() == size;
  }

  Result<std::vector<StoredEntry>> List(const std::string& prefix,
                                        const Store::Listing& listing) override {
    std::vector<StoredEntry> entries;
    gcs::Client client = Client();
    for (const auto& object : client.ListObjects(
             name_, gcs::Prefix(prefix), listing.recursive ? gcs::Delimiter() : gcs::Delimiter("/"),
             listing.after.empty() ? gcs::StartOffset() : gcs::StartOffset(listing.after))) {
      HR_TRY(Check("list", prefix, object.status()));
      entries.push_back(EntryOf(*object));
    }
    return entries;
  }

  Result<std::optional<std::string>> Put(const std::string& key, std::string_view bytes,
                                         std::optional<std::string_view> if_tag) override {
    const auto object = Client().InsertObject(
        name_, key, std::string(bytes),
        if_tag ? gcs::IfGenerationMatch(GenerationOf(*if_tag)) : gcs::IfGenerationMatch());
    if (object) return EntryOf(*object).tag;
    if (if_tag && IsUnmet(object.status())) return std::nullopt;
    return Explain("write", key, object.status());
  }

  Status PutFile(const std::string& key, StoredFile& file) override {
    std::string bytes(std::min(file.size(), kPartBytes), '\0');
    if (file.size() <= kPartBytes) {
      HR_TRY(file.ReadAt(bytes, 0));
      return Put(key, bytes, std::nullopt).status();
    }
    gcs::ObjectWriteStream stream = Client().WriteObject(name_, key, gcs::AutoFinalizeDisabled());
    for (uint64_t offset = 0; offset < file.size() && stream; offset += bytes.size()) {
      bytes.resize(std::min(file.size() - offset, kPartBytes));
      HR_TRY(file.ReadAt(bytes, offset));
      stream.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    }
    HR_TRY(Check("write", key, stream.last_status()));
    stream.Close();
    return Check("write", key, stream.metadata().status());
  }

  Status Copy(const StoredEntry& from, const std::string& to) override {
    return Check("write", to, Client().RewriteObjectBlocking(name_, from.path, name_, to).status());
  }

  Status Remove(const std::string& key) override {
    const cloud::Status status = Client().DeleteObject(name_, key);
    return IsAbsent(status) ? Status() : Check("remove", key, status);
  }

 private:
  /// Otherwise GCS unpacks an object that is marked as gzip, and ignores the range.
  static gcs::AcceptEncoding AsStored() { return gcs::AcceptEncodingGzip(); }

  /// Copies share their connections, and only copies may be used at the same time.
  gcs::Client Client() const { return client_; }

  Error Explain(std::string_view doing, const std::string& key, const cloud::Status& cause) const {
    Error error = Fault(doing, key, cause.message());
    if (cause.code() == StatusCode::kUnauthenticated ||
        cause.code() == StatusCode::kPermissionDenied) {
      error.hint = "check the Google credentials and what they may do";
    }
    return error;
  }

  Status Check(std::string_view doing, const std::string& key, const cloud::Status& status) const {
    return status.ok() ? Status() : Explain(doing, key, status);
  }

  std::string name_;
  gcs::Client client_;
};

}  // namespace

std::unique_ptr<Bucket> OpenGcsBucket(const std::string& name) {
  return std::make_unique<GcsBucket>(name);
}

}  // namespace headrace
