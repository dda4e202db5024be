#include "connectors/files/listing.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "core/text.h"

namespace headrace {
namespace {

/// Editors, macOS, Spark and we ourselves keep files that are not data under such names.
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

/// The files of one source, as they are found.
class Lister {
 public:
  Lister(std::optional<Format> format, const std::vector<LocalOutput>& outputs, Archives& archives)
      : format_(format), outputs_(outputs), archives_(archives) {}

  /// `is_named` says that the user asked for this file, rather than for its folder.
  Status AddFile(const fs::path& path, bool is_named) {
    const fs::path real = Canonical(path);
    if (std::ranges::count(outputs_, real, &LocalOutput::path) > 0) return Overlap(path);
    if (std::ranges::any_of(
            outputs_, [&](const LocalOutput& output) { return WasWrittenBy(output, real); })) {
      ++own_files_;
      return {};
    }
    if (IsArchive(real)) return AddMembers(real, "");
    std::error_code ignored;
    return Add(path, real, fs::file_size(real, ignored), is_named);
  }

  /// `wanted` is a member's name, a folder or a glob; empty for all.
  Status AddMembers(const fs::path& path, const std::string& wanted) {
    HR_ASSIGN(const Archive* archive, archives_.Get(path));
    for (const auto& [name, size] : archive->members()) {
      const bool is_named = name == wanted;
      const fs::path inner = name;
      const bool is_wanted =
          wanted.empty() || fnmatch(wanted.c_str(), name.c_str(), FNM_LEADING_DIR) == 0;
      if (is_named || (is_wanted && std::ranges::none_of(inner, IsHidden))) {
        HR_TRY(Add(path / inner, path / inner, size, is_named));
      }
    }
    return {};
  }

  Result<Listing> Finish(const fs::path& wanted) {
    if (files_.empty() && own_files_ > 0) return Overlap(wanted);
    if (files_.empty() && !skipped_.empty()) {
      return BadUsage("no name in {} tells its format", DisplayPath(wanted))
          .Hint("give --from-format");
    }
    Listing listing{std::move(files_)};
    if (own_files_ > 0) {
      listing.notes.push_back(
          fmt::format("note: leaving out {} of the sink's own", Count(own_files_, "file")));
    }
    if (!skipped_.empty()) {
      listing.notes.push_back(fmt::format(
          "warning: leaving out {} of unknown format, such as {}; --from-format reads them all",
          Count(skipped_.size(), "file"), skipped_.front()));
    }
    return listing;
  }

 private:
  Status Add(const fs::path& path, const fs::path& real, uint64_t size, bool is_named) {
    const std::optional<Format> format = format_ ? format_ : KindOfFile(path).format;
    if (!format && is_named) {
      return BadUsage("the name {} does not tell its format", DisplayPath(path))
          .Hint("give --from-format ({})", Join(Split(kFormatNames, '|'), ", "));
    }
    if (!format) {
      skipped_.push_back(DisplayPath(path));
    } else if (!files_.empty() && ShapeOf(*format) != ShapeOf(files_.front().format)) {
      const fs::path& first = files_.front().path;
      return BadUsage("{} and {} hold different kinds of records, which one source cannot mix",
                      DisplayPath(first), DisplayPath(path))
          .Hint("choose one kind with a glob, such as --from '{}'",
                DisplayPath(first.parent_path() / ("*" + first.extension().native())));
    } else if (seen_.insert(real).second) {
      files_.push_back({real, *format, size});
    }
    return {};
  }

  std::optional<Format> format_;
  const std::vector<LocalOutput>& outputs_;
  Archives& archives_;
  std::vector<InputFile> files_;
  std::set<fs::path> seen_;
  std::vector<std::string> skipped_;
  size_t own_files_ = 0;
};

}  // namespace

Shape ShapeOf(Format format) {
  return IsBinary(format) ? Shape::kRows : IsCsv(format) ? Shape::kCsv : Shape::kMessages;
}

Result<Listing> ListInput(const fs::path& wanted, std::optional<Format> format,
                          const std::vector<LocalOutput>& outputs, Archives& archives) {
  Lister lister(format, outputs, archives);
  if (const std::optional<fs::path> archive = ArchiveHolding(wanted)) {
    std::string inner = wanted.lexically_relative(*archive);
    if (inner.ends_with('/') || inner == ".") inner.pop_back();
    HR_TRY(lister.AddMembers(Canonical(*archive), inner));
    return lister.Finish(wanted);
  }

  std::error_code ignored;
  std::vector<fs::path> named{wanted};
  if (!fs::exists(wanted, ignored)) {
    if (!IsGlob(DisplayPath(wanted))) return BadUsage("{} does not exist", DisplayPath(wanted));
    HR_ASSIGN(named, ExpandGlob(wanted));
  }
  for (const fs::path& match : named) {
    std::vector<fs::path> paths;
    const bool is_folder = fs::is_directory(match, ignored);
    if (is_folder) {
      HR_TRY(ListFolder(match, paths));
    } else {
      paths.push_back(match);
    }
    for (const fs::path& path : paths) HR_TRY(lister.AddFile(path, !is_folder));
  }
  return lister.Finish(wanted);
}

}  // namespace headrace
