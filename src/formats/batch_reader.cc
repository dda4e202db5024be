#include "formats/batch_reader.h"

#include <xxhash.h>

#include <algorithm>
#include <memory>

#include "core/limits.h"

namespace headrace {

Result<std::string> HashFile(const File& file, uint64_t bytes) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_128bits_reset(state.get());
  std::string buffer(std::min<uint64_t>(bytes, kBatchBytes), '\0');
  for (uint64_t offset = 0; offset < bytes;) {
    const size_t wanted = std::min<uint64_t>(buffer.size(), bytes - offset);
    HR_ASSIGN(const size_t count, file.ReadAt(std::span(buffer).first(wanted), offset));
    if (count == 0) return Failed("{} changed during the run", file.name());
    XXH3_128bits_update(state.get(), buffer.data(), count);
    offset += count;
  }
  const XXH128_hash_t digest = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

}  // namespace headrace
