#include <aws/core/Aws.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CopyObjectRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartCopyRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "core/secrets.h"
#include "storage/clients/clients.h"

namespace headrace {
namespace {

namespace model = Aws::S3::Model;
using Aws::Http::HttpResponseCode;
using Aws::S3::S3Error;

constexpr uint64_t kMostParts = 10'000;
/// Far below the 5 GB that one request may copy, so that none takes long.
constexpr uint64_t kCopiedPartBytes = 2 * kPartBytes;
constexpr int kConflictRetries = 8;

/// A request's body that does not own its bytes.
class Body final : public Aws::IOStream {
 public:
  explicit Body(std::string_view bytes)
      : Aws::IOStream(nullptr),
        buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {
    rdbuf(&buffer_);
  }

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

Aws::S3::S3ClientConfiguration Configuration() {
  // The SDK is never shut down, since it hangs or crashes if that comes during exit.
  static std::once_flag is_started;
  std::call_once(is_started, [] { Aws::InitAPI({}); });
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"})
    RegisterSecret(FirstVariable({name}));

  Aws::S3::S3ClientConfiguration configuration;
  if (const std::string endpoint = FirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
      !endpoint.empty()) {
    configuration.endpointOverride = endpoint;
    configuration.useVirtualAddressing = false;
  }
  configuration.caFile = FirstVariable({"AWS_CA_BUNDLE"});
  configuration.allowSystemProxy = true;
  configuration.connectTimeoutMs = 10'000;
  configuration.requestTimeoutMs = 60'000;
  // Many servers other than Amazon's do not know the newer checksums.
  configuration.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return configuration;
}

bool IsAbsent(const S3Error& error) {
  return error.GetResponseCode() == HttpResponseCode::NOT_FOUND &&
         error.GetErrorType() != Aws::S3::S3Errors::NO_SUCH_BUCKET;
}

bool IsUnmet(const S3Error& error) {
  return error.GetResponseCode() == HttpResponseCode::PRECONDITION_FAILED || IsAbsent(error);
}

Instant InstantOf(const Aws::Utils::DateTime& time) {
  return Instant(std::chrono::milliseconds(time.Millis()));
}

std::string Range(uint64_t offset, uint64_t size) {
  return fmt::format("bytes={}-{}", offset, offset + size - 1);
}

class S3Bucket final : public Bucket {
 public:
  explicit S3Bucket(std::string name)
      : Bucket("s3://" + name), name_(std::move(name)), client_(Configuration()) {}

  Result<std::optional<StoredEntry>> Stat(const std::string& key) override {
    const auto answer = client_.HeadObject(For<model::HeadObjectRequest>(key));
    if (!answer.IsSuccess()) {
      if (IsAbsent(answer.GetError())) return std::nullopt;
      return Explain("read", key, answer.GetError());
    }
    const auto& head = answer.GetResult();
    return StoredEntry{key, static_cast<uint64_t>(head.GetContentLength()),
                       InstantOf(head.GetLastModified()), head.GetETag()};
  }

  Result<std::optional<Object>> Get(const std::string& key) override {
    const auto answer = client_.GetObject(For<model::GetObjectRequest>(key));
    if (!answer.IsSuccess()) {
      if (IsAbsent(answer.GetError())) return std::nullopt;
      return Explain("read", key, answer.GetError());
    }
    std::ostringstream bytes;
    bytes << answer.GetResult().GetBody().rdbuf();
    return Object{std::move(bytes).str(), answer.GetResult().GetETag()};
  }

  Result<bool> GetRange(const StoredEntry& entry, std::span<char> into, uint64_t offset) override {
    const auto answer = client_.GetObject(For<model::GetObjectRequest>(entry.path)
                                              .WithIfMatch(entry.tag)
                                              .WithRange(Range(offset, into.size())));
    if (!answer.IsSuccess()) {
      if (IsUnmet(answer.GetError())) return false;
      return Explain("read", entry.path, answer.GetError());
    }
    const auto size = static_cast<std::streamsize>(into.size());
    if (answer.GetResult().GetContentLength() != size ||
        !answer.GetResult().GetBody().read(into.data(), size)) {
      return Fault("read", entry.path, "the server sent other bytes than were asked for");
    }
    return true;
  }

  Result<std::vector<StoredEntry>> List(const std::string& prefix,
                                        const Store::Listing& listing) override {
    model::ListObjectsV2Request request;
    request.WithBucket(name_).WithPrefix(prefix);
    if (!listing.recursive) request.SetDelimiter("/");
    if (!listing.after.empty()) request.SetStartAfter(listing.after);
    std::vector<StoredEntry> entries;
    for (;;) {
      const auto answer = client_.ListObjectsV2(request);
      if (!answer.IsSuccess()) return Explain("list", prefix, answer.GetError());
      for (const model::Object& object : answer.GetResult().GetContents()) {
        entries.push_back({object.GetKey(), static_cast<uint64_t>(object.GetSize()),
                           InstantOf(object.GetLastModified()), object.GetETag()});
      }
      if (!answer.GetResult().GetIsTruncated()) return entries;
      request.SetContinuationToken(answer.GetResult().GetNextContinuationToken());
    }
  }

  Result<std::optional<std::string>> Put(const std::string& key, std::string_view bytes,
                                         std::optional<std::string_view> if_tag) override {
    auto request = For<model::PutObjectRequest>(key);
    if (if_tag == kAbsent) {
      request.SetIfNoneMatch("*");
    } else if (if_tag) {
      request.SetIfMatch(std::string(*if_tag));
    }
    for (int attempt = 0;; ++attempt) {
      request.SetBody(std::make_shared<Body>(bytes));
      const auto answer = client_.PutObject(request);
      if (answer.IsSuccess()) return answer.GetResult().GetETag();
      if (if_tag && IsUnmet(answer.GetError())) return std::nullopt;
      // A conflict says that another write of the key is under way, and not who has won.
      if (answer.GetError().GetResponseCode() != HttpResponseCode::CONFLICT ||
          attempt == kConflictRetries)
        return Explain("write", key, answer.GetError());
      std::this_thread::sleep_for(std::chrono::milliseconds(20 << attempt));
    }
  }

  Status PutFile(const std::string& key, StoredFile& file) override {
    std::string bytes;
    if (file.size() <= kPartBytes) {
      bytes.resize(file.size());
      HR_TRY(file.ReadAt(bytes, 0));
      return Put(key, bytes, std::nullopt).status();
    }
    return InParts(key, file.size(), kPartBytes, [&](const Part& part) -> Result<std::string> {
      bytes.resize(part.size);
      HR_TRY(file.ReadAt(bytes, part.offset));
      auto request = For<model::UploadPartRequest>(key);
      request.WithUploadId(part.upload)
          .WithPartNumber(part.number)
          .SetBody(std::make_shared<Body>(bytes));
      const auto answer = client_.UploadPart(request);
      if (!answer.IsSuccess()) return Explain("write", key, answer.GetError());
      return answer.GetResult().GetETag();
    });
  }

  Status Copy(const StoredEntry& from, const std::string& to) override {
    const std::string source = name_ + '/' + from.path;
    if (from.size <= kCopiedPartBytes)
      return Check("write", to,
                   client_.CopyObject(For<model::CopyObjectRequest>(to).WithCopySource(source)));
    return InParts(to, from.size, kCopiedPartBytes, [&](const Part& part) -> Result<std::string> {
      auto request = For<model::UploadPartCopyRequest>(to);
      request.WithUploadId(part.upload)
          .WithPartNumber(part.number)
          .WithCopySource(source)
          .WithCopySourceRange(Range(part.offset, part.size));
      const auto answer = client_.UploadPartCopy(request);
      if (!answer.IsSuccess()) return Explain("write", to, answer.GetError());
      return answer.GetResult().GetCopyPartResult().GetETag();
    });
  }

  Status Remove(const std::string& key) override {
    const auto answer = client_.DeleteObject(For<model::DeleteObjectRequest>(key));
    return answer.IsSuccess() || IsAbsent(answer.GetError())
               ? Status()
               : Explain("remove", key, answer.GetError());
  }

 private:
  struct Part {
    std::string upload;
    int number = 1;
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  template <typename Request>
  Request For(const std::string& key) const {
    Request request;
    request.WithBucket(name_).WithKey(key);
    return request;
  }

  Error Explain(std::string_view doing, const std::string& key, const S3Error& cause) const {
    const HttpResponseCode code = cause.GetResponseCode();
    if (code == HttpResponseCode::REQUEST_NOT_MADE) {
      return Fault(doing, key, cause.GetMessage())
          .Hint("check the network, and AWS_ENDPOINT_URL if it is set");
    }
    Error error =
        Fault(doing, key, fmt::format("{} (HTTP {})", cause.GetMessage(), static_cast<int>(code)));
    if (code == HttpResponseCode::FORBIDDEN)
      error.hint = "check the AWS credentials and what they may do";
    if (code == HttpResponseCode::MOVED_PERMANENTLY)
      error.hint = "set AWS_REGION to the bucket's region";
    return error;
  }

  template <typename Outcome>
  Status Check(std::string_view doing, const std::string& key, const Outcome& answer) const {
    return answer.IsSuccess() ? Status() : Explain(doing, key, answer.GetError());
  }

  /// `send` returns the part's tag.
  Status InParts(const std::string& key, uint64_t size, uint64_t part_size,
                 const std::function<Result<std::string>(const Part&)>& send) {
    const auto started =
        client_.CreateMultipartUpload(For<model::CreateMultipartUploadRequest>(key));
    HR_TRY(Check("write", key, started));
    Part part{started.GetResult().GetUploadId()};
    const Status status = [&]() -> Status {
      model::CompletedMultipartUpload parts;
      for (; part.offset < size; part.offset += part.size, ++part.number) {
        part.size = std::min(std::max(part_size, (size / kMostParts) + 1), size - part.offset);
        HR_ASSIGN(const std::string tag, send(part));
        parts.AddParts(model::CompletedPart().WithPartNumber(part.number).WithETag(tag));
      }
      return Check("write", key,
                   client_.CompleteMultipartUpload(For<model::CompleteMultipartUploadRequest>(key)
                                                       .WithUploadId(part.upload)
                                                       .WithMultipartUpload(parts)));
    }();
    if (!status.ok())
      client_.AbortMultipartUpload(
          For<model::AbortMultipartUploadRequest>(key).WithUploadId(part.upload));
    return status;
  }

  std::string name_;
  Aws::S3::S3Client client_;
};

}  // namespace

std::unique_ptr<Bucket> OpenS3Bucket(const std::string& name) {
  return std::make_unique<S3Bucket>(name);
}

}  // namespace headrace
