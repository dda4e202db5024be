#include "net/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <random>
#include <thread>

#include "core/log.h"
#include "core/secrets.h"
#include "core/text.h"
#include "net/url.h"

namespace headrace {
namespace {

using Milliseconds = std::chrono::milliseconds;

constexpr Milliseconds kPulseInterval{100};
constexpr Milliseconds kConnectTimeout = std::chrono::seconds(20);
constexpr Milliseconds kLongestBackoff = std::chrono::minutes(1);
constexpr Milliseconds kLongestRetryAfter = std::chrono::minutes(10);
constexpr size_t kSummaryBytes = 300;

template <auto kFree>
struct Freeing {
  template <typename T>
  void operator()(T* handle) const {
    kFree(handle);
  }
};

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freeing<kFree>>;

struct Download {
  std::string& body;
  size_t limit;

  static size_t Write(char* bytes, size_t /*one*/, size_t size, void* self) {
    const Download& download = *static_cast<Download*>(self);
    if (download.body.size() + size > download.limit) return CURL_WRITEFUNC_ERROR;
    download.body.append(bytes, size);
    return size;
  }
};

bool IsTransient(CURLcode code) {
  constexpr std::array kTransient = {CURLE_COULDNT_RESOLVE_PROXY,
                                     CURLE_COULDNT_RESOLVE_HOST,
                                     CURLE_COULDNT_CONNECT,
                                     CURLE_OPERATION_TIMEDOUT,
                                     CURLE_SSL_CONNECT_ERROR,
                                     CURLE_SEND_ERROR,
                                     CURLE_RECV_ERROR,
                                     CURLE_GOT_NOTHING,
                                     CURLE_PARTIAL_FILE,
                                     CURLE_SEND_FAIL_REWIND,
                                     CURLE_HTTP2,
                                     CURLE_HTTP2_STREAM};
  return std::ranges::count(kTransient, code) > 0;
}

/// From half of `wait` to all of it, so that clients that failed together do not return together.
Milliseconds Jittered(Milliseconds wait) {
  std::random_device entropy;
  return Milliseconds(std::uniform_int_distribution(wait.count() / 2, wait.count())(entropy));
}

Status Wait(Milliseconds wait, const Pulse& pulse) {
  for (; wait.count() > 0; wait -= kPulseInterval) {
    HR_TRY(pulse());
    std::this_thread::sleep_for(std::min(wait, kPulseInterval));
  }
  return {};
}

/// Runs the transfer that was added to `multi` to its end.
Result<CURLcode> Transfer(CURLM* multi, const Pulse& pulse) {
  for (;;) {
    int count = 0;
    CURLMcode code = curl_multi_perform(multi, &count);
    if (const CURLMsg* done = curl_multi_info_read(multi, &count)) return done->data.result;
    if (code == CURLM_OK)
      code = curl_multi_poll(multi, nullptr, 0, kPulseInterval.count(), nullptr);
    if (code != CURLM_OK) return Failed("the HTTP client failed: {}", curl_multi_strerror(code));
    HR_TRY(pulse());
  }
}

}  // namespace

std::string HttpResponse::Summary() const {
  // Masked before it is cut, or half a secret could show.
  std::string text = MaskSecrets(Trim(body));
  if (text.size() > kSummaryBytes) {
    size_t end = kSummaryBytes;
    while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
    text.replace(end, std::string::npos, "...");
  }
  std::ranges::replace_if(text, IsSpace, ' ');
  return fmt::format("status {}{}{}", status, text.empty() ? "" : ": ", text);
}

Status CheckRequest(const HttpRequest& request) {
  RegisterUrlSecrets(request.url);
  const std::string lower = Lowercase(request.url);
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  if (!(lower.starts_with("http://") || lower.starts_with("https://")) ||
      curl_url_set(url.get(), CURLUPART_URL, request.url.c_str(), 0) != CURLUE_OK) {
    return BadUsage("`{}` is not an http or https URL", MaskUrl(request.url));
  }
  for (const std::string& header : request.headers) {
    if (std::ranges::any_of(header, [](unsigned char c) { return c < ' ' && c != '\t'; })) {
      return BadUsage("the value for the {} header has a line break or a control character",
                      header.substr(0, header.find(':')));
    }
  }
  return {};
}

struct HttpClient::Handles {
  /// Owns the connections.
  Owned<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
};

struct HttpClient::Attempt {
  HttpResponse response;
  /// Why it is worth repeating, if it is.
  std::string setback;
  Milliseconds retry_after{};
};

HttpClient::HttpClient(const Options& options)
    : timeout_(options.Duration("timeout")),
      retries_(options.Number("retries")),
      backoff_(options.Duration("backoff")),
      ca_file_(options.Has("ca_file") ? options.Path("ca_file").string() : "") {
  [[maybe_unused]] static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  handles_ = std::make_unique<Handles>();
}

HttpClient::~HttpClient() = default;

Result<HttpResponse> HttpClient::Send(const HttpRequest& request, const Pulse& pulse) {
  HR_TRY(CheckRequest(request));
  Milliseconds backoff = backoff_;
  for (uint64_t attempts = 1;; ++attempts) {
    HR_ASSIGN(Attempt attempt, SendOnce(request, pulse));
    if (attempt.setback.empty()) return std::move(attempt.response);
    const std::string url = MaskUrl(request.url);
    if (attempts > retries_) {
      return Failed("gave up on {} after {}: {}", url, Count(attempts, "attempt"), attempt.setback);
    }
    if (attempt.retry_after > kLongestRetryAfter) {
      return Failed("{} asks for a wait of {} seconds, over the limit of 10 minutes: {}", url,
                    attempt.retry_after.count() / 1000, attempt.setback);
    }
    const Milliseconds wait = attempt.retry_after + Jittered(backoff);
    Log("{}: {}; trying again in {} ms", url, attempt.setback, wait.count());
    HR_TRY(Wait(wait, pulse));
    backoff = std::max(backoff, std::min(2 * backoff, kLongestBackoff));
  }
}

Result<HttpClient::Attempt> HttpClient::SendOnce(const HttpRequest& request, const Pulse& pulse) {
  Attempt attempt;
  Download download{attempt.response.body, request.max_response_bytes};
  std::array<char, CURL_ERROR_SIZE> detail{};
  // An empty `Expect` saves a round trip before large bodies.
  const Owned<curl_slist, curl_slist_free_all> headers(curl_slist_append(nullptr, "Expect:"));
  const Owned<CURL, curl_easy_cleanup> owned(curl_easy_init());
  CURL* easy = owned.get();
  CURLM* multi = handles_->multi.get();
  if (!headers || easy == nullptr || multi == nullptr)
    return Failed("cannot start the HTTP client");
  for (const std::string& header : request.headers)
    curl_slist_append(headers.get(), header.c_str());

  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "headrace");
  curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, timeout_.count());
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeout.count());
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &Download::Write);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &download);
  if (!ca_file_.empty()) curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file_.c_str());
  if (request.method != "GET") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, std::ssize(request.body));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
  }

  if (curl_multi_add_handle(multi, easy) != CURLM_OK) return Failed("cannot start an HTTP request");
  const Result<CURLcode> code = Transfer(multi, pulse);
  curl_multi_remove_handle(multi, easy);
  HR_TRY(code);
  if (*code == CURLE_WRITE_ERROR) {
    return Failed("the response of {} is over the limit of {} bytes", MaskUrl(request.url),
                  WithCommas(request.max_response_bytes));
  }
  if (*code != CURLE_OK) {
    attempt.setback = MaskSecrets(detail[0] != 0 ? detail.data() : curl_easy_strerror(*code));
    if (IsTransient(*code)) return attempt;
    return Failed("cannot reach {}: {}", MaskUrl(request.url), attempt.setback);
  }

  long status = 0;
  curl_off_t seconds = 0;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
  attempt.response.status = static_cast<int>(status);
  attempt.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, INT32_MAX));
  if (status == 408 || status == 429 || status >= 500) attempt.setback = attempt.response.Summary();
  return attempt;
}

}  // namespace headrace
