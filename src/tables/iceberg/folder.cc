#include "tables/iceberg/folder.h"

#include "core/text.h"

namespace headrace::tables::iceberg {
namespace {

bool IsAbsolute(std::string_view path) {
  return path.starts_with('/') || path.find("://") != std::string_view::npos;
}

/// Writers spell a local file in three ways.
std::string_view WithoutFileScheme(std::string_view uri) {
  if (uri.starts_with("file:///")) return uri.substr(7);
  return uri.starts_with("file:/") && !uri.starts_with("file://") ? uri.substr(5) : uri;
}

template <typename T>
Result<T> About(const std::string& uri, Result<T> result) {
  if (result.ok()) return result;
  return Failed("cannot read {}: {}", Printable(uri), result.error().message);
}

}  // namespace

Folder::Folder(std::shared_ptr<Store> store, std::string location)
    : store_(std::move(store)), location_(std::move(location)) {
  const auto named = OpenStore(location_);
  is_at_location_ = named.ok() && (*named)->uri() == store_->uri();
}

std::string Folder::PathOf(std::string_view uri) const {
  uri = WithoutFileScheme(uri);
  for (const std::string_view root :
       {std::string_view(store_->uri()),
        WithoutFileScheme(is_at_location_ ? location_ : store_->uri())}) {
    if (!uri.starts_with(root) || !uri.substr(root.size()).starts_with('/')) continue;
    const std::string_view path = uri.substr(root.size() + 1);
    if (uri.find("/../") == std::string_view::npos && !IsAbsolute(path)) return std::string(path);
  }
  return std::string(uri);
}

std::string Folder::UriOf(const std::string& path) const {
  return IsAbsolute(path) ? path : location_ + '/' + path;
}

Result<std::string> Folder::Read(const std::string& uri) const {
  std::string path = PathOf(uri);
  std::shared_ptr<Store> store = store_;
  if (IsAbsolute(path)) {
    const size_t slash = path.rfind('/');
    HR_ASSIGN(store, OpenStore(path.substr(0, slash)));
    path.erase(0, slash + 1);
  }
  HR_ASSIGN(std::optional<std::string> bytes, store->Read(path));
  if (bytes) return std::move(*bytes);
  Error error = Failed("its metadata names {}, which does not exist", Printable(uri));
  if (!is_at_location_)
    error.hint = fmt::format("an Iceberg table cannot be moved, and this one was made in {}",
                             Printable(location_));
  return error;
}

Result<std::vector<Manifest>> Folder::ReadList(const SnapshotInfo& snapshot) const {
  HR_ASSIGN(std::string bytes, Read(snapshot.manifest_list));
  return About(snapshot.manifest_list, DecodeManifestList(std::move(bytes)));
}

Result<ManifestPtr> Folder::ReadManifest(const Manifest& manifest) const {
  if (manifest.is_encrypted) return Failed("encryption is not supported");
  HR_ASSIGN(std::string bytes, Read(manifest.uri));
  HR_ASSIGN(std::vector<Entry> entries,
            About(manifest.uri, DecodeManifest(std::move(bytes), manifest)));
  return std::make_shared<ManifestContent>(manifest, std::move(entries));
}

Status Folder::Write(const std::string& uri, std::string_view bytes) const {
  return store_->Write(PathOf(uri), bytes);
}

Status Folder::Remove(const std::string& uri) const {
  const std::string path = PathOf(uri);
  return IsAbsolute(path) ? Status() : store_->Remove(path);
}

}  // namespace headrace::tables::iceberg
