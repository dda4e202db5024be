#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/options.h"
#include "core/step.h"

namespace headrace {

/// For the table of every component that has an HttpClient.
inline constexpr auto kHttpOptions = std::to_array<Option>({
    {.name = "timeout",
     .type = OptionType::kDuration,
     .help = "How long one request may take.",
     .default_value = "60s"},
    {.name = "retries",
     .type = OptionType::kCount,
     .help = "How often a request is repeated after a network error, or status 408, 429 or 5xx.",
     .default_value = "8"},
    {.name = "backoff",
     .type = OptionType::kDuration,
     .help = "The wait before the first retry. It doubles each time, up to a minute.",
     .default_value = "500ms"},
    {.name = "ca_file",
     .type = OptionType::kPath,
     .help = "The certificates to trust, in place of the usual authorities."},
});

struct HttpRequest {
  std::string method = "POST";
  std::string url;
  /// "Name: value"
  std::vector<std::string> headers{};
  std::string body{};
  size_t max_response_bytes = size_t{256} << 20;
};

struct HttpResponse {
  int status = 0;
  std::string body;

  bool succeeded() const { return status >= 200 && status < 300; }
  /// For errors: the status and the start of the body, on one line and with secrets masked.
  std::string Summary() const;
};

/// Refuses what could never be sent: a URL that is not http or https, or a header with a line
/// break.
Status CheckRequest(const HttpRequest& request);

/// Keeps its connections open between requests. It verifies TLS, and follows no redirect, which
/// would take credentials and data to where the user did not send them. One thread at a time.
class HttpClient {
 public:
  /// `options` has those of kHttpOptions.
  explicit HttpClient(const Options& options);
  ~HttpClient();

  /// The first response that a retry would not change, whatever its status. Fails when the retries
  /// run out or `pulse` does. The server may get the request more than once.
  Result<HttpResponse> Send(const HttpRequest& request, const Pulse& pulse);

 private:
  struct Handles;
  struct Attempt;

  Result<Attempt> SendOnce(const HttpRequest& request, const Pulse& pulse);

  std::chrono::milliseconds timeout_;
  uint64_t retries_;
  std::chrono::milliseconds backoff_;
  std::string ca_file_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace headrace
