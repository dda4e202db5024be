#include "connectors/files/file_cursor.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include "core/json.h"

namespace headrace {

Result<FileCursor> FileCursor::From(const Position& position) {
  return Guarded("the checkpoint is not that of a file source", [&]() -> Result<FileCursor> {
    const Json cursor = Json::parse(position.cursor);
    return FileCursor{
        .path = cursor.at("path"),
        .bookmark = {.records = position.records,
                     .offset = cursor.at("offset"),
                     .framer = {.line = cursor.at("line"), .in_array = cursor.at("in_array")},
                     .hash = cursor.at("hash")},
        .head_hash = cursor.at("head_hash"),
        .stamp = cursor.at("stamp"),
    };
  });
}

Position FileCursor::ToPosition() const {
  return {bookmark.records, Dump({{"path", path},
                                  {"offset", bookmark.offset},
                                  {"line", bookmark.framer.line},
                                  {"in_array", bookmark.framer.in_array},
                                  {"hash", bookmark.hash},
                                  {"head_hash", head_hash},
                                  {"stamp", stamp}})};
}

size_t FileCursor::HeadSize(uint64_t offset) {
  return std::bit_floor(std::min<uint64_t>(offset, BatchReader::kHeadBytes));
}

std::string FileCursor::Stamp(const struct stat& info) {
  // No program can set the change time, but two changes within one clock tick share it. A time
  // with no fraction suggests a file system that counts whole seconds, or pairs of them.
  using std::chrono::nanoseconds;
  using std::chrono::seconds;
  const nanoseconds tick = info.st_ctim.tv_nsec == 0 ? seconds(2) : std::chrono::milliseconds(20);
  const nanoseconds changed = seconds(info.st_ctim.tv_sec) + nanoseconds(info.st_ctim.tv_nsec);
  if (changed + tick > std::chrono::system_clock::now().time_since_epoch()) return "";
  return fmt::format("{}:{}:{}", info.st_ino, info.st_size, changed.count());
}

}  // namespace headrace
