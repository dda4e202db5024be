#include "connectors/files/archives.h"

#include <algorithm>

#include "core/rows_module.h"
#include "storage/store.h"

namespace headrace {
namespace {

/// Recognising a renamed archive compares it with the one that it may have been.
constexpr size_t kKeptOpen = 2;

}  // namespace

std::optional<fs::path> ArchiveHolding(const fs::path& path) {
  std::error_code ignored;
  for (fs::path outer = path.parent_path(); outer.has_filename(); outer = outer.parent_path()) {
    if (IsArchive(outer) &&
        (IsRemote(outer.parent_path().native()) || fs::is_regular_file(outer, ignored)))
      return outer;
  }
  return std::nullopt;
}

Result<Archive*> Archives::Get(const fs::path& path) {
  const auto found =
      std::ranges::find_if(open_, [&](const auto& each) { return each.first == path; });
  if (found != open_.end()) {
    std::rotate(open_.begin(), found, found + 1);
  } else {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    HR_ASSIGN(File file, downloads_.Open(path));
    HR_ASSIGN(std::unique_ptr<Archive> archive, module->formats().OpenArchive(std::move(file)));
    open_.emplace_front(path, std::move(archive));
    if (open_.size() > kKeptOpen) open_.pop_back();
  }
  return open_.front().second.get();
}

Result<File> Archives::OpenFile(const fs::path& path) {
  const std::optional<fs::path> outer = ArchiveHolding(path);
  if (!outer) return downloads_.Open(path);
  HR_ASSIGN(Archive* const archive, Get(*outer));
  return archive->Extract(path.lexically_relative(*outer));
}

Result<File> Archives::OpenForColumns(const fs::path& path, Format format) {
  return format == Format::kParquet && !ArchiveHolding(path) ? downloads_.OpenFooter(path)
                                                             : OpenFile(path);
}

}  // namespace headrace
