#include "core/shared_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "core/limits.h"

namespace headrace {
namespace {

/// What a pooled buffer may keep after a large record has stretched it.
constexpr size_t kKeptBytes = 4 * kBatchBytes;

struct Pool {
  std::mutex mutex;
  std::vector<std::unique_ptr<SharedBuffer>> idle;
  uint32_t made = 0;
};

Pool& ThePool() {
  static Pool pool;
  return pool;
}

void Release(SharedBuffer* released) {
  std::unique_ptr<SharedBuffer> buffer(released);
  const Result<size_t> size = buffer->Refresh();
  if (!size.ok()) return;
  if (*size > kKeptBytes && !(buffer->file().Truncate(0).ok() && buffer->Refresh().ok())) return;
  const std::scoped_lock lock(ThePool().mutex);
  ThePool().idle.push_back(std::move(buffer));
}

}  // namespace

Result<std::shared_ptr<SharedBuffer>> SharedBuffer::Acquire() {
  Pool& pool = ThePool();
  const std::scoped_lock lock(pool.mutex);
  std::unique_ptr<SharedBuffer> buffer;
  if (pool.idle.empty()) {
    HR_ASSIGN(File file, File::InMemory("shared memory"));
    HR_ASSIGN(buffer, Map(std::move(file), ++pool.made));
  } else {
    buffer = std::move(pool.idle.back());
    pool.idle.pop_back();
  }
  return std::shared_ptr<SharedBuffer>(buffer.release(), Release);
}

Result<std::unique_ptr<SharedBuffer>> SharedBuffer::Map(File file, uint32_t id) {
  void* data = mmap(nullptr, kMaxBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0);
  if (data == MAP_FAILED) return SystemError("map", file.name());
  return std::unique_ptr<SharedBuffer>(
      new SharedBuffer(std::move(file), id, static_cast<char*>(data)));
}

SharedBuffer::~SharedBuffer() { munmap(data_, kMaxBytes); }

Result<size_t> SharedBuffer::Refresh() {
  // Not fstat, which some C libraries make with a call that confined hosts are denied.
  const off_t size = lseek(file_.fd(), 0, SEEK_END);
  if (size < 0) return SystemError("examine", file_.name());
  return capacity_ = static_cast<size_t>(size);
}

Status SharedBuffer::Grow(size_t bytes) {
  const size_t needed = bytes + kPadding;
  if (needed > kMaxBytes) return Failed("one batch of records grew past 4 GiB");
  HR_TRY(Refresh());
  if (needed <= capacity_) return {};
  const size_t size = std::min(needed + (needed / 2), kMaxBytes);
  HR_TRY(file_.Truncate(size));
  capacity_ = size;
  return {};
}

}  // namespace headrace
