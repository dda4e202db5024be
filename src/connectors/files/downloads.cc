#include "connectors/files/downloads.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "storage/locations.h"

namespace headrace {
namespace {

constexpr size_t kKeptFiles = 128;
constexpr uint64_t kKeptBytes = uint64_t{1} << 30;
/// Up to this, another request costs more than the bytes that it would save.
constexpr uint64_t kSmallBytes = uint64_t{1} << 20;

/// Unlike a duplicate, this has a position of its own.
Result<File> Reopen(const File& file) {
  HR_ASSIGN(File again, File::Open(fmt::format("/proc/self/fd/{}", file.fd()), O_RDONLY));
  again.set_name(file.name());
  return again;
}

}  // namespace

Result<File> Downloads::Open(const fs::path& location) {
  if (!IsRemote(location.native())) return OpenLocation(location);
  for (const Copy& copy : copies_) {
    if (copy.file.name() == location.native()) return Reopen(copy.file);
  }
  for (; copies_.size() >= kKeptFiles || bytes_ > kKeptBytes; copies_.pop_front())
    bytes_ -= copies_.front().size;
  HR_ASSIGN(File file, OpenLocation(location));
  HR_ASSIGN(const struct stat info, file.Stat());
  copies_.push_back({std::move(file), static_cast<uint64_t>(info.st_size)});
  bytes_ += info.st_size;
  return Reopen(copies_.back().file);
}

Result<File> Downloads::OpenFooter(const fs::path& location) {
  if (!IsRemote(location.native())) return Open(location);
  HR_ASSIGN(const auto object, OpenObject(location));
  if (!object || object->size() <= kSmallBytes) return Open(location);
  // The footer's length, then the format's mark.
  std::string ending(8, '\0');
  HR_TRY(object->ReadAt(ending, object->size() - ending.size()));
  if (!ending.ends_with("PAR1")) return Open(location);
  uint32_t length = 0;
  std::memcpy(&length, ending.data(), sizeof length);
  return Download(*object, location,
                  object->size() - std::min(object->size(), length + ending.size()));
}

}  // namespace headrace
