#include "connectors/files/listing.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "connectors/files/file_cursor.h"
#include "core/text.h"
#include "storage/locations.h"

namespace headrace {
namespace {

bool IsPartition(std::string_view name) {
  const size_t equals = name.find('=');
  return equals > 0 && equals != std::string_view::npos;
}

std::vector<std::string_view> NamesIn(const fs::path& path) {
  std::vector<std::string_view> names = Split(path.native(), '/');
  std::erase(names, "");
  return names;
}

/// Editors, Excel, macOS, Spark and we ourselves keep files that are not data under such names.
bool IsHidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name.starts_with("~$") ||
         (name.starts_with('_') && !IsPartition(name));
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
  if (output.file_prefix.empty() || !file.filename().native().starts_with(output.file_prefix))
    return false;
  fs::path folder = file.parent_path();
  while (folder != output.path && IsPartition(folder.filename().native()))
    folder = folder.parent_path();
  return folder == output.path;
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
  Status AddFile(const fs::path& path, bool is_named, const FoundObject* object = nullptr) {
    const fs::path real = Canonical(path);
    if (std::ranges::count(outputs_, real, &LocalOutput::path) > 0) return Overlap(path);
    if (std::ranges::any_of(
            outputs_, [&](const LocalOutput& output) { return WasWrittenBy(output, real); })) {
      ++own_files_;
      return {};
    }
    const std::string tag = object != nullptr ? object->tag : "";
    if (IsArchive(real) && format_ != Format::kCustom) return AddMembers(real, "", tag);
    std::error_code ignored;
    const uint64_t size = object != nullptr ? object->size : fs::file_size(real, ignored);
    return Add(
        path,
        {.path = real, .size = size, .tag = tag, .partition = PartitionOf(path, named_folders_)},
        is_named);
  }

  /// Folders before the first wildcard are the place of the data, and no part of it.
  void SetPattern(const fs::path& wanted) {
    std::error_code ignored;
    const std::vector<std::string_view> names = NamesIn(wanted);
    named_folders_ = fs::exists(wanted, ignored)
                         ? names.size()
                         : std::ranges::find_if(names, IsGlob) - names.begin();
  }

  /// `wanted` is a member's name, a folder or a glob; empty for all.
  Status AddMembers(const fs::path& path, const std::string& wanted, const std::string& tag) {
    HR_ASSIGN(const Archive* archive, archives_.Get(path));
    for (const auto& [name, size] : archive->members()) {
      const bool is_named = name == wanted;
      const fs::path inner = name;
      const bool is_wanted =
          wanted.empty() || fnmatch(wanted.c_str(), name.c_str(), FNM_LEADING_DIR) == 0;
      if (is_named || (is_wanted && std::ranges::none_of(inner, IsHidden))) {
        HR_TRY(
            Add(path / inner,
                {.path = path / inner, .size = size, .tag = tag, .partition = PartitionOf(inner)},
                is_named));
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
  Status Add(const fs::path& path, InputFile file, bool is_named) {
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
    } else if (seen_.insert(file.path).second) {
      file.format = *format;
      files_.push_back(std::move(file));
    }
    return {};
  }

  std::optional<Format> format_;
  const std::vector<LocalOutput>& outputs_;
  Archives& archives_;
  std::vector<InputFile> files_;
  std::set<std::string> seen_;
  size_t named_folders_ = 0;
  std::vector<std::string> skipped_;
  size_t own_files_ = 0;
};

}  // namespace

Shape ShapeOf(Format format) {
  if (format == Format::kCustom) return Shape::kMixed;
  return IsBinary(format) ? Shape::kRows : IsCsv(format) ? Shape::kCsv : Shape::kMessages;
}

std::string PartitionOf(const fs::path& file, size_t outer) {
  std::vector<std::string_view> names = NamesIn(file);
  names.pop_back();
  size_t first = names.size();
  while (first > outer && IsPartition(names[first - 1])) --first;
  return Join(std::span(names).subspan(first), "/");
}

std::string StampOf(const InputFile& file) {
  if (IsRemote(file.path.native())) return file.tag;
  struct stat info{};
  const fs::path stored = ArchiveHolding(file.path).value_or(file.path);
  return stat(stored.c_str(), &info) == 0 ? FileCursor::Stamp(info) : "";
}

Result<Listing> ListInput(const fs::path& wanted, std::optional<Format> format,
                          const std::vector<LocalOutput>& outputs, Archives& archives) {
  Lister lister(format, outputs, archives);
  lister.SetPattern(wanted);
  const bool is_remote = IsRemote(wanted.native());
  if (const std::optional<fs::path> archive = ArchiveHolding(wanted)) {
    std::string inner = wanted.lexically_relative(*archive);
    if (inner.ends_with('/') || inner == ".") inner.pop_back();
    HR_ASSIGN(const auto object, is_remote ? OpenObject(*archive) : nullptr);
    HR_TRY(lister.AddMembers(Canonical(*archive), inner, object ? object->tag() : ""));
    return lister.Finish(wanted);
  }
  if (is_remote) {
    HR_ASSIGN(const std::vector<FoundObject> objects, FindObjects(wanted));
    for (const FoundObject& object : objects) {
      if (std::ranges::none_of(fs::path(object.within), IsHidden))
        HR_TRY(lister.AddFile(object.url, object.within.empty(), &object));
    }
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
