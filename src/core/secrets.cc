#include "core/secrets.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "core/json.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr size_t kShortestSecret = 4;

struct Secrets {
  std::shared_mutex mutex;
  std::set<std::string> spellings;
  std::set<std::string> folders;
};

Secrets& TheSecrets() {
  static Secrets secrets;
  return secrets;
}

std::string JsonEscaped(std::string_view value, bool in_ascii) {
  const std::string quoted = Json(value).dump(-1, ' ', in_ascii, Json::error_handler_t::replace);
  return quoted.substr(1, quoted.size() - 2);
}

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string UrlEscaped(std::string_view value) {
  std::string escaped;
  for (const char c : value) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (is_letter || IsDigit(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      escaped += c;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

}  // namespace

void RegisterSecret(std::string_view value) {
  value = Trim(value);
  // What code prints is logged a line at a time.
  if (value.find('\n') != std::string_view::npos)
    std::ranges::for_each(Split(value, '\n'), RegisterSecret);
  if (value.size() < kShortestSecret) return;
  Secrets& secrets = TheSecrets();
  const std::scoped_lock lock(secrets.mutex);
  const std::string json = JsonEscaped(value, /*in_ascii=*/false);
  const std::string url = UrlEscaped(value);
  // As Python's repr has it, between either kind of quotes.
  const std::string repr = Replaced(json, "\\\"", "\"");
  secrets.spellings.insert({std::string(value), json, JsonEscaped(value, /*in_ascii=*/true), repr,
                            Replaced(repr, "'", "\\'"), url, Replaced(url, "%2F", "/"),
                            Replaced(url, "%20", "+")});
}

std::string MaskSecrets(std::string_view text) {
  // All are found before any is replaced, so that of two that overlap neither shows in part.
  std::vector<std::pair<size_t, size_t>> spans;
  {
    Secrets& secrets = TheSecrets();
    const std::shared_lock lock(secrets.mutex);
    for (const std::string& secret : secrets.spellings) {
      for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
        spans.emplace_back(at, at + secret.size());
      }
    }
  }
  std::ranges::sort(spans);
  std::string masked;
  size_t done = 0;
  for (const auto& [begin, end] : spans) {
    if (begin >= done) masked.append(text.substr(done, begin - done)).append(kMasked);
    done = std::max(done, end);
  }
  return masked.append(text.substr(done));
}

void RegisterPrivateFolder(const std::filesystem::path& folder) {
  const std::scoped_lock lock(TheSecrets().mutex);
  TheSecrets().folders.insert(folder);
}

std::vector<std::string> PrivateFolders() {
  const std::shared_lock lock(TheSecrets().mutex);
  std::vector<std::string> folders;
  std::error_code ignored;
  for (const std::string& folder : TheSecrets().folders) {
    if (std::filesystem::is_directory(folder, ignored)) folders.push_back(folder);
  }
  return folders;
}

bool IsSecretReference(std::string_view value) { return value.starts_with("file:"); }

}  // namespace headrace
