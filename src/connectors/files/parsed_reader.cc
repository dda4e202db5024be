#include "connectors/files/parsed_reader.h"

#include <tuple>

namespace headrace {
namespace {

class ParsedReader final : public BatchReader {
 public:
  ParsedReader(File file, fs::path location, Parser& parser, bool may_reopen)
      : file_(std::make_shared<File>(std::move(file))),
        location_(std::move(location)),
        parser_(parser),
        may_reopen_(may_reopen) {}

  Result<std::string_view> Head() override {
    head_.resize(kHeadBytes);
    HR_ASSIGN(const size_t count, file_->ReadAt(head_, 0));
    return std::string_view(head_).substr(0, count);
  }

  Result<bool> SkipTo(const Bookmark& bookmark) override {
    HR_TRY(Identify());
    bookmark_.records = bookmark.records;
    finished_ = true;
    return bookmark_.offset == bookmark.offset && bookmark_.hash == bookmark.hash;
  }

  Status ReadAhead() override {
    if (parsing_ || finished_) return {};
    HR_TRY(Identify());
    HR_ASSIGN(File content, File::Duplicate(file_->fd(), file_->name()));
    std::error_code ignored;
    HR_ASSIGN(parsing_,
              parser_.Parse(
                  {std::move(content),
                   fs::is_regular_file(location_, ignored) ? location_ : fs::path(), file_->name()},
                  may_reopen_));
    return {};
  }

  Status Read(size_t max_records, Batch& batch) override {
    if (finished_) return {};
    HR_TRY(ReadAhead());
    HR_ASSIGN(Parsing::Part part, parsing_->Next(max_records));
    finished_ = part.is_last;
    if (bookmark_.records == 0 && (finished_ || part.records.size() > 0)) HR_TRY(CheckUnchanged());
    AddParsed(std::move(part), parser_, file_, bookmark_.records, batch);
    return {};
  }

  bool finished() const override { return finished_; }
  bool has_bookmark() const override { return finished_; }
  Bookmark bookmark() const override { return bookmark_; }
  const File& file() const override { return *file_; }
  uint64_t bytes_read() const override { return finished_ ? bookmark_.offset : 0; }

 private:
  Status Identify() {
    HR_ASSIGN(info_, file_->Stat());
    bookmark_.offset = info_.st_size;
    HR_ASSIGN(bookmark_.hash, HashFile(*file_, bookmark_.offset));
    return {};
  }

  /// The parser opens the file by its name, and must have seen the content that we hashed.
  Status CheckUnchanged() const {
    struct stat now{};
    if (stat(location_.c_str(), &now) != 0 || !S_ISREG(now.st_mode)) return {};
    const auto identity = [](const struct stat& of) {
      return std::tuple(of.st_ino, of.st_size, of.st_mtim.tv_sec, of.st_mtim.tv_nsec);
    };
    if (identity(now) == identity(info_)) return {};
    return Failed("{} changed during the run", file_->name());
  }

  std::shared_ptr<File> file_;
  fs::path location_;
  Parser& parser_;
  bool may_reopen_;
  struct stat info_{};
  std::string head_;
  Bookmark bookmark_;
  std::unique_ptr<Parsing> parsing_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<BatchReader> NewParsedReader(File file, const fs::path& location, Parser& parser,
                                             bool may_reopen) {
  return std::make_unique<ParsedReader>(std::move(file), location, parser, may_reopen);
}

}  // namespace headrace
