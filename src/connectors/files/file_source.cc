#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "connectors/files/files.h"
#include "connectors/files/recognition.h"
#include "core/log.h"
#include "core/text.h"

namespace headrace {
namespace {

using Verdict = Recognition::Verdict;

constexpr auto kOptions = std::to_array<Option>({
    {.name = "path",
     .type = OptionType::kPath,
     .help = "A file, a folder, a glob, or `-` for standard input.",
     .required = true},
    {.name = "format",
     .type = OptionType::kChoice,
     .help = "By default each file's extension tells; standard input is `jsonl`.",
     .choices = kFormatNames},
    {.name = "encoding",
     .type = OptionType::kText,
     .help = "Such as `windows-1252`. By default UTF-8, or UTF-16 after a byte-order mark."},
    {.name = "on_change",
     .type = OptionType::kChoice,
     .help = "What an incremental run does with a file whose content was replaced after it was "
             "read: stop, read all of it again, or leave it out.",
     .default_value = "stop",
     .choices = "stop|reread|skip"},
});

/// Few enough that a later edit of the file rarely changes its split, and with it the identity
/// of its dead letters.
constexpr size_t kIdentifyingBytes = 32;

class FileSource final : public Source {
 public:
  explicit FileSource(Options options) : options_(std::move(options)) {
    if (options_.Has("format")) format_ = FormatNamed(options_.Text("format"));
  }

  Status Check(const std::vector<LocalOutput>& outputs) override {
    std::error_code ignored;
    const bool is_stdin = options_.Text("path") == "-";
    const fs::path path = is_stdin ? "/dev/stdin" : options_.Path("path");
    is_stream_ = is_stdin || fs::is_other(path, ignored);
    // The shell may have pointed standard input at a file that is also output.
    if (is_stream_)
      return fs::is_regular_file(path, ignored) ? ListInput(path, Format::kText, outputs).status()
                                                : Status();

    Result<std::vector<InputFile>> files = ListInput(path, format_, outputs);
    if (!files.ok()) return Error(files.error()).At(options_.PlaceOf("path"));
    files_ = std::move(*files);
    // A glob that has fed a folder before may be watching a drop folder, which is now empty.
    const auto is_folder = [](const LocalOutput& output) {
      return !output.file_prefix.empty() && fs::exists(output.path);
    };
    return std::ranges::any_of(outputs, is_folder) ? Status() : RequireInput();
  }

  Status Open(const SourceStart& start) override {
    resumable_ = start.resumable;
    if (is_stream_) return OpenStream();
    if (start.furthest.empty()) HR_TRY(RequireInput());
    return Plan(std::exchange(files_, {}), start);
  }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    if (!reader_) {
      if (waiting_.empty()) return std::nullopt;
      HR_TRY(OpenNext());
    }
    Batch batch{.split = split_, .split_name = reader_->stream().file().name()};
    HR_TRY(reader_->Read(max_records, batch));
    if (std::exchange(resumed_, false) && !batch.origins.empty()) {
      Log("resuming {} at line {}", batch.split_name, WithCommas(batch.origins.front().line));
    }
    batch.source_bytes = reader_->stream().bytes_read() - bytes_counted_;
    bytes_counted_ += batch.source_bytes;
    if (total_bytes_) batch.end = CurrentPosition();
    if (reader_->finished()) reader_.reset();
    return std::optional(std::move(batch));
  }

  std::optional<uint64_t> total_bytes() const override { return total_bytes_; }

 private:
  struct Waiting {
    InputFile file;
    std::string split;  ///< Empty for a new file.
    Bookmark from{};
  };

  Status RequireInput() const {
    std::error_code ignored;
    const fs::path path = options_.Path("path");
    if (!files_.empty() || fs::is_directory(path, ignored)) return {};
    return BadUsage("no file matches {}", DisplayPath(path)).At(options_.PlaceOf("path"));
  }

  std::unique_ptr<RecordReader> NewReader(File file, Format format, bool resumable) const {
    return std::make_unique<RecordReader>(InputStream(std::move(file), options_.Text("encoding")),
                                          format, resumable);
  }

  Result<std::unique_ptr<RecordReader>> OpenReader(const InputFile& input) const {
    HR_ASSIGN(File file, File::Open(input.path, O_RDONLY));
    return NewReader(std::move(file), input.format, resumable_);
  }

  /// A pipe cannot be read twice, so each run's is a split of its own with no position.
  Status OpenStream() {
    HR_ASSIGN(File input, options_.Text("path") == "-"
                              ? File::Duplicate(STDIN_FILENO, "standard input")
                              : File::Open(options_.Path("path"), O_RDONLY));
    split_ = UniqueId();
    const Format format =
        format_.value_or(KindOfFile(input.name()).format.value_or(Format::kJsonLines));
    reader_ = NewReader(std::move(input), format, false);
    return {};
  }

  Status Plan(const std::vector<InputFile>& files, const SourceStart& start) {
    HR_ASSIGN(const auto found, Recognise(files, start.furthest,
                                          [&](const InputFile& file) { return OpenReader(file); }));
    for (const auto& [split, position] : start.furthest) taken_splits_.insert(split);
    total_bytes_ = 0;
    size_t known = 0;
    for (size_t i = 0; i < files.size(); ++i) {
      const auto& [verdict, split] = found[i];
      const std::string& on_change = options_.Text("on_change");
      if (verdict == Verdict::kReplaced && on_change != "reread") {
        const std::string problem =
            DisplayPath(files[i].path) + " has changed since it was read, other than by growing";
        if (on_change == "stop") {
          return Failed("{}", problem)
              .Hint(
                  "--set source.on_change=reread delivers all of it again, beside what was "
                  "delivered "
                  "before; --set source.on_change=skip leaves it out");
        }
        Log("warning: {}; leaving it out", problem);
        continue;
      }
      Waiting next{files[i], split};
      if (const auto resume = start.resume.find(split); resume != start.resume.end()) {
        ++known;
        if (verdict == Verdict::kUntouched && resume->second == start.furthest.at(split)) continue;
        HR_ASSIGN(const FileCursor cursor, FileCursor::From(resume->second));
        next.from = cursor.bookmark;
      }
      if (access(files[i].path.c_str(), R_OK) != 0)
        return SystemError("open", DisplayPath(files[i].path));
      total_bytes_ = *total_bytes_ + files[i].size;
      waiting_.push_back(std::move(next));
    }
    if (!start.resume.empty()) {
      Log("resuming: {} seen before, {} new", Count(known, "file"),
          WithCommas(files.size() - known));
    }
    return {};
  }

  Status OpenNext() {
    const Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    HR_ASSIGN(reader_, OpenReader(next.file));
    HR_ASSIGN(const struct stat info, reader_->stream().file().Stat());
    HR_ASSIGN(head_, reader_->Head());
    stamp_ = FileCursor::Stamp(info);
    path_ = next.file.path;
    bytes_counted_ = 0;
    split_ = next.split;
    for (int attempt = 0; next.split.empty(); ++attempt) {
      split_ = Fingerprint(
          fmt::format("{}\n{}\n{}", path_, head_.substr(0, kIdentifyingBytes), attempt));
      if (taken_splits_.insert(split_).second) break;
    }
    if (next.from.offset == 0) return {};

    HR_ASSIGN(const bool is_intact, reader_->SkipTo(next.from));
    if (!is_intact) return Failed("{} changed during the run", DisplayPath(path_));
    resumed_ = true;
    return {};
  }

  Position CurrentPosition() const {
    const Bookmark bookmark = reader_->bookmark();
    if (!resumable_) return {reader_->finished() ? Position::kAllRecords : bookmark.records};
    return FileCursor{
        .path = path_,
        .bookmark = bookmark,
        .head_hash = Fingerprint(head_.substr(0, FileCursor::HeadSize(bookmark.offset))),
        .stamp = reader_->finished() ? stamp_ : ""}
        .ToPosition();
  }

  Options options_;
  std::optional<Format> format_;
  bool is_stream_ = false;
  std::vector<InputFile> files_;
  bool resumable_ = false;
  std::optional<uint64_t> total_bytes_;  ///< Absent for a pipe.
  std::deque<Waiting> waiting_;
  std::set<std::string> taken_splits_;

  // The file in hand:
  std::unique_ptr<RecordReader> reader_;
  std::string split_;
  std::string path_;
  std::string_view head_;
  std::string stamp_;
  uint64_t bytes_counted_ = 0;
  bool resumed_ = false;
};

Result<std::unique_ptr<Source>> Make(const Options& options) {
  if (options.Has("encoding") && !InputStream::KnowsEncoding(options.Text("encoding"))) {
    return BadUsage("unknown encoding `{}`", options.Text("encoding"))
        .At(options.PlaceOf("encoding"))
        .Hint("`iconv --list` shows the names");
  }
  return std::make_unique<FileSource>(options);
}

}  // namespace

Component<Source> FileSourceComponent() {
  return {"file", "Reads files or standard input, plain or compressed with gzip or zstd.", kOptions,
          Make};
}

}  // namespace headrace
