#include "rows/formats/archive_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <map>

#include "core/limits.h"
#include "core/text.h"

namespace headrace {
namespace {

/// libarchive converts names to the thread's locale, and loses those that it cannot spell there.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const auto kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    earlier_ = uselocale(kUtf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(earlier_); }

 private:
  locale_t earlier_;
};

/// A member's name is only a label, but it must not seem to lead out of its archive.
std::string CleanName(std::string name) {
  std::ranges::replace(name, '\\', '/');
  std::vector<std::string_view> parts = Split(name, '/');
  std::erase_if(parts,
                [](std::string_view part) { return part.empty() || part == "." || part == ".."; });
  return Join(parts, "/");
}

class ArchiveFile final : public Archive {
 public:
  explicit ArchiveFile(File file) : file_(std::move(file)) {}

  Status List() {
    HR_TRY(Rewind());
    for (;;) {
      HR_ASSIGN(archive_entry* const entry, NextEntry());
      if (entry == nullptr) return {};
      const char* spelling = archive_entry_pathname(entry);
      if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr)
        continue;
      if (spelling == nullptr)
        return Failed("cannot read {}: a member's name is not valid text", file_.name());
      const Member member{CleanName(spelling), static_cast<uint64_t>(archive_entry_size(entry))};
      // As when it is unpacked, a later member replaces one of the same name.
      if (!entries_.insert_or_assign(member.name, next_entry_ - 1).second) {
        std::erase_if(members_, [&](const Member& other) { return other.name == member.name; });
      }
      members_.push_back(member);
    }
  }

  const std::vector<Member>& members() const override { return members_; }

  Result<File> Extract(const std::string& name) override {
    const std::string label = file_.name() + "/" + name;
    const auto wanted = entries_.find(name);
    if (wanted == entries_.end()) return Failed("{} does not exist", label);
    if (wanted->second != extracted_entry_) {
      extracted_entry_.reset();
      HR_TRY(MoveTo(wanted->second));
      HR_TRY(CopyEntry(label));
      extracted_entry_ = wanted->second;
    }
    // Unlike a duplicate, this has a position of its own.
    HR_ASSIGN(File copy, File::Open(fmt::format("/proc/self/fd/{}", extracted_.fd()), O_RDONLY));
    copy.set_name(label);
    return copy;
  }

 private:
  Error Damaged(std::string_view name) const {
    const char* cause = archive_error_string(reader_.get());
    return Failed("cannot read {}: {}", name,
                  cause != nullptr ? Trim(cause) : "the archive is damaged");
  }

  Status Rewind() {
    reader_.reset(archive_read_new());
    next_entry_ = 0;
    // The list at the end of a ZIP file is the authority, and a file that lacks it is cut short.
    archive_read_support_format_zip_seekable(reader_.get());
    archive_read_support_format_tar(reader_.get());
    archive_read_support_filter_gzip(reader_.get());
    archive_read_support_filter_zstd(reader_.get());
    // Archives joined with `cat`.
    archive_read_set_format_option(reader_.get(), "tar", "read_concatenated_archives", "1");
    if (lseek(file_.fd(), 0, SEEK_SET) < 0) return SystemError("read", file_.name());
    if (archive_read_open_fd(reader_.get(), file_.fd(), size_t{64} << 10) == ARCHIVE_OK) return {};
    return Damaged(file_.name()).Hint("the file may be cut short, or not be a ZIP or tar archive");
  }

  /// Null at the end.
  Result<archive_entry*> NextEntry() {
    const Utf8Locale locale;
    archive_entry* entry = nullptr;
    const int outcome = archive_read_next_header(reader_.get(), &entry);
    ++next_entry_;
    if (outcome == ARCHIVE_EOF) return nullptr;
    if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) return Damaged(file_.name());
    // Converts the name while the locale holds.
    archive_entry_pathname(entry);
    return entry;
  }

  Status MoveTo(size_t index) {
    if (index < next_entry_) HR_TRY(Rewind());
    while (next_entry_ <= index) {
      HR_ASSIGN(const archive_entry* entry, NextEntry());
      if (entry == nullptr) return Failed("{} changed during the run", file_.name());
    }
    return {};
  }

  Status CopyEntry(const std::string& label) {
    HR_ASSIGN(extracted_, File::Temporary());
    buffer_.resize(kBatchBytes);
    for (;;) {
      const la_ssize_t count = archive_read_data(reader_.get(), buffer_.data(), buffer_.size());
      if (count < 0) return Damaged(label);
      if (count == 0) return {};
      HR_TRY(extracted_.Write(std::string_view(buffer_).substr(0, count)));
    }
  }

  File file_;
  std::vector<Member> members_;
  /// Each member's place among all the entries, which include folders and links.
  std::map<std::string, size_t> entries_;
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{nullptr, archive_read_free};
  size_t next_entry_ = 0;
  File extracted_;
  std::optional<size_t> extracted_entry_;
  std::string buffer_;
};

}  // namespace

Result<std::unique_ptr<Archive>> OpenArchiveFile(File file) {
  auto opened = std::make_unique<ArchiveFile>(std::move(file));
  HR_TRY(opened->List());
  return opened;
}

}  // namespace headrace
