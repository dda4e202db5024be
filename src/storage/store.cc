#include "storage/store.h"

namespace headrace {

bool IsRemote(std::string_view location) { return location.starts_with("s3://") || location.starts_with("s3a://") || location.starts_with("gs://"); }

Result<std::shared_ptr<Store>> OpenStore(const std::string& location) {
  if (location.starts_with("file:")) return NewLocalStore(location.substr(location.starts_with("file://") ? 7 : 5));
  if (location.starts_with('/')) return NewLocalStore(location);
  return BadUsage("there is no storage of the kind that {} names", location);
}

}  // namespace headrace
