#include "connectors/files/listing.h"

#include <algorithm>
#include <set>

#include "core/log.h"
#include "core/text.h"

namespace headrace {
namespace {

/// Editors, Spark and we ourselves keep files that are not data under such names.
bool IsHidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name.starts_with('_');
}

Status ListFolder(const fs::path& folder, std::vector<fs::path>& files) {
  const size_t first = files.size();
  std::error_code failure;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink,
                                         failure);
  for (; !failure && entry != fs::recursive_directory_iterator(); entry.increment(failure)) {
    std::error_code ignored;
    if (IsHidden(entry->path())) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
  if (failure) return Failed("cannot list {}: {}", DisplayPath(folder), failure.message());
  std::sort(files.begin() + static_cast<ptrdiff_t>(first), files.end());
  return {};
}

bool WasWrittenBy(const LocalOutput& output, const fs::path& file) {
  return !output.file_prefix.empty() && file.parent_path() == output.path &&
         file.filename().native().starts_with(output.file_prefix);
}

Error Overlap(const fs::path& path) {
  return BadUsage("{} is both input and output of this run", DisplayPath(path))
      .Hint("write to another place");
}

}  // namespace

Result<std::vector<InputFile>> ListInput(const fs::path& wanted, std::optional<Format> format,
                                         const std::vector<LocalOutput>& outputs) {
  std::error_code ignored;
  std::vector<fs::path> named{wanted};
  const bool exists = fs::exists(wanted, ignored);
  if (!exists) {
    if (!IsGlob(DisplayPath(wanted))) return BadUsage("{} does not exist", DisplayPath(wanted));
    HR_ASSIGN(named, ExpandGlob(wanted));
  }

  std::vector<InputFile> files;
  std::set<fs::path> seen;
  std::vector<std::string> skipped;
  size_t own_files = 0;
  for (const fs::path& match : named) {
    std::vector<fs::path> paths;
    const bool is_folder = fs::is_directory(match, ignored);
    if (is_folder) {
      HR_TRY(ListFolder(match, paths));
    } else {
      paths.push_back(match);
    }
    for (const fs::path& path : paths) {
      const fs::path real = Canonical(path);
      if (std::ranges::count(outputs, real, &LocalOutput::path) > 0) return Overlap(path);
      if (std::ranges::any_of(
              outputs, [&](const LocalOutput& output) { return WasWrittenBy(output, real); })) {
        ++own_files;
        continue;
      }
      const std::optional<Format> file_format = format ? format : KindOfFile(path).format;
      if (!file_format && !is_folder) {
        return BadUsage("the name {} does not tell its format", DisplayPath(path))
            .Hint("give --from-format ({})", Join(Split(kFormatNames, '|'), ", "));
      }
      if (!file_format) {
        skipped.push_back(DisplayPath(path));
      } else if (seen.insert(real).second) {
        files.push_back({real, *file_format, fs::file_size(real, ignored)});
      }
    }
  }

  if (files.empty() && own_files > 0) return Overlap(wanted);
  if (files.empty() && !skipped.empty()) {
    return BadUsage("no name in {} tells its format", DisplayPath(wanted))
        .Hint("give --from-format");
  }
  if (own_files > 0) Log("note: leaving out {} of the sink's own", Count(own_files, "file"));
  if (!skipped.empty()) {
    Log("warning: leaving out {} of unknown format, such as {}; --from-format reads them all",
        Count(skipped.size(), "file"), skipped.front());
  }
  return files;
}

}  // namespace headrace
