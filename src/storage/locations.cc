#include "storage/locations.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "core/text.h"

namespace headrace {
namespace {

constexpr uint64_t kDownloadBytes = uint64_t{16} << 20;

using Names = std::span<const std::string_view>;

struct Address {
  std::shared_ptr<Store> bucket;
  std::string key;
};

Result<Address> AddressOf(const std::string& url) {
  const size_t end = std::min(url.find('/', url.find("://") + 3), url.size());
  HR_ASSIGN(std::shared_ptr<Store> bucket, OpenStore(url.substr(0, end)));
  return Address{std::move(bucket), url.substr(std::min(end + 1, url.size()))};
}

/// Adds the patterns that one with `{a,b}` in it stands for, which fnmatch does not know.
void ExpandBraces(const std::string& pattern, std::vector<std::string>& patterns) {
  const size_t open = pattern.rfind('{');
  const size_t close = pattern.find('}', open);
  if (close == std::string::npos) {
    patterns.push_back(pattern);
    return;
  }
  for (const std::string_view choice :
       Split(std::string_view(pattern).substr(open + 1, close - open - 1), ',')) {
    ExpandBraces(pattern.substr(0, open).append(choice).append(pattern, close + 1), patterns);
  }
}

/// The names that are left after those that the pattern matches, if it does.
std::optional<Names> Match(Names pattern, Names names) {
  if (pattern.empty()) return names;
  if (names.empty()) return std::nullopt;
  if (pattern.front().empty() && pattern.size() == 1) return names;
  if (pattern.front() == "**" && pattern.size() > 1) {
    if (const auto rest = Match(pattern.subspan(1), names)) return rest;
    return names.front().starts_with('.') ? std::nullopt : Match(pattern, names.subspan(1));
  }
  if (fnmatch(std::string(pattern.front()).c_str(), std::string(names.front()).c_str(),
              FNM_PERIOD) != 0)
    return std::nullopt;
  return Match(pattern.subspan(1), names.subspan(1));
}

/// What `glob` matches in `folder`, which is empty or ends in `/`. An empty one matches the folder.
Result<std::vector<FoundObject>> FindIn(Store& bucket, const std::string& folder,
                                        const std::string& glob) {
  std::vector<std::string> patterns;
  ExpandBraces(glob, patterns);
  HR_ASSIGN(const std::vector<StoredEntry> entries, bucket.List(folder, {.recursive = true}));
  std::vector<FoundObject> found;
  for (const StoredEntry& entry : entries) {
    const std::vector<std::string_view> names =
        Split(std::string_view(entry.path).substr(folder.size()), '/');
    for (const std::string& pattern : patterns) {
      const std::optional<Names> rest = Match(Split(pattern, '/'), names);
      if (!rest) continue;
      found.push_back({bucket.uri() + '/' + entry.path, entry.size, entry.tag, Join(*rest, "/")});
      break;
    }
  }
  return found;
}

}  // namespace

Result<fs::path> LocationOf(const Options& options, std::string_view name) {
  const std::string& text = options.Text(name);
  if (!IsRemote(text)) return options.Path(name);
  const Result<Address> address = AddressOf(text);
  if (!address.ok()) return Error(address.error()).At(options.PlaceOf(name));
  return fs::path(address->bucket->uri() + '/' + address->key);
}

Result<std::unique_ptr<StoredFile>> OpenObject(const std::string& url) {
  HR_ASSIGN(const Address address, AddressOf(url));
  if (address.key.empty() || address.key.ends_with('/')) return nullptr;
  return address.bucket->Open(address.key);
}

Result<File> Download(StoredFile& object, const std::string& url, uint64_t offset) {
  HR_ASSIGN(File copy, File::Temporary());
  if (lseek(copy.fd(), static_cast<off_t>(offset), SEEK_SET) < 0)
    return SystemError("write", copy.name());
  for (std::string bytes; offset < object.size(); offset += bytes.size()) {
    bytes.resize(std::min(kDownloadBytes, object.size() - offset));
    HR_TRY(object.ReadAt(bytes, offset));
    HR_TRY(copy.Write(bytes));
  }
  if (lseek(copy.fd(), 0, SEEK_SET) < 0) return SystemError("read", copy.name());
  copy.set_name(url);
  return copy;
}

Result<File> OpenLocation(const fs::path& location) {
  if (!IsRemote(location.native())) return File::Open(location, O_RDONLY);
  HR_ASSIGN(const auto object, OpenObject(location));
  if (!object) return Failed("{} does not exist", location.native());
  return Download(*object, location);
}

Result<std::vector<FoundObject>> FindObjects(const std::string& url) {
  HR_ASSIGN(const auto object, OpenObject(url));
  if (object) return std::vector<FoundObject>{{url, object->size(), object->tag()}};
  HR_ASSIGN(const Address address, AddressOf(url));
  const std::string& key = address.key;
  HR_ASSIGN(std::vector<FoundObject> found,
            FindIn(*address.bucket, key.empty() || key.ends_with('/') ? key : key + '/', ""));
  if (!found.empty() || !IsGlob(key)) return found;
  const size_t fixed = key.rfind('/', key.find_first_of("*?[{")) + 1;
  return FindIn(*address.bucket, key.substr(0, fixed), key.substr(fixed));
}

}  // namespace headrace
