#include "net/url.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/secrets.h"
#include "core/text.h"
#include "formats/utf8.h"

namespace headrace {
namespace {

constexpr size_t kAbsent = std::string_view::npos;

struct UrlParts {
  std::string_view scheme;  ///< With its "://".
  std::string_view login;
  std::string_view location;
  std::vector<std::string_view> query;
};

UrlParts SplitUrl(std::string_view url) {
  UrlParts parts;
  if (const size_t colon = url.find(':');
      colon != kAbsent && url.substr(colon).starts_with("://")) {
    parts.scheme = url.substr(0, colon + 3);
    url.remove_prefix(parts.scheme.size());
  }
  // Up to the last "@", as people leave "/" and "@" unescaped in passwords.
  const size_t query = url.find('?');
  const bool has_path = url.find('/') < query;
  if (const size_t at = url.rfind('@', has_path ? query : kAbsent); at != kAbsent) {
    parts.login = url.substr(0, at);
    url.remove_prefix(at + 1);
  }
  url = url.substr(0, url.find('#'));
  parts.location = url.substr(0, url.find('?'));
  if (parts.location.size() < url.size()) {
    parts.query = Split(url.substr(parts.location.size() + 1), '&');
  }
  return parts;
}

std::string Unescaped(std::string_view value) {
  if (value.empty()) return "";
  char* plain = curl_easy_unescape(nullptr, value.data(), static_cast<int>(value.size()), nullptr);
  std::string text = plain == nullptr ? "" : plain;
  curl_free(plain);
  return text;
}

}  // namespace

std::string MaskUrl(std::string_view url) {
  const UrlParts parts = SplitUrl(url);
  std::string masked(parts.scheme);
  if (!parts.login.empty()) masked.append(kMasked).append("@");
  masked.append(parts.location);
  std::string_view separator = "?";
  for (const std::string_view parameter : parts.query) {
    masked.append(std::exchange(separator, "&"));
    masked.append(parameter.substr(0, parameter.find('=') + 1)).append(kMasked);
  }
  return MaskSecrets(masked);
}

std::vector<std::string_view> UrlSecrets(std::string_view url) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"key", "token", "secret", "password", "sig", "code"});
  const UrlParts parts = SplitUrl(url);
  std::vector<std::string_view> secrets{parts.login.substr(parts.login.find(':') + 1)};
  for (const std::string_view parameter : parts.query) {
    const size_t equals = parameter.find('=');
    const std::string name = Lowercase(parameter.substr(0, equals));
    if (std::ranges::any_of(kWords, [&](auto word) { return name.find(word) != kAbsent; })) {
      secrets.push_back(parameter.substr(equals + 1));
    }
  }
  std::erase(secrets, "");
  return secrets;
}

void RegisterUrlSecrets(std::string_view url) {
  for (const std::string_view secret : UrlSecrets(url)) {
    RegisterSecret(secret);
    RegisterSecret(Unescaped(secret));
  }
  // As the Authorization header has it.
  const std::string login = Unescaped(SplitUrl(url).login);
  if (!login.empty()) RegisterSecret(Base64(login.find(':') == kAbsent ? login + ':' : login));
}

}  // namespace headrace
