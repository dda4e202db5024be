#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <ranges>
#include <set>

#include "connectors/files/csv_options.h"
#include "connectors/files/file_opener.h"
#include "connectors/files/files.h"
#include "connectors/files/parsed_reader.h"
#include "connectors/files/recognition.h"
#include "core/log.h"
#include "core/text.h"
#include "formats/input_stream.h"
#include "storage/locations.h"

namespace headrace {
namespace {

using Verdict = Recognition::Verdict;

constexpr auto kCommonOptions = std::to_array<Option>({
    {.name = "path",
     .type = OptionType::kPath,
     .help = "A file, a folder, a glob, an archive, or `-` for standard input. It can be an "
             "`s3://` or `gs://` URL.",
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
    {.name = "latest",
     .type = OptionType::kChoice,
     .help = "Reads only one of the files: the last in the order of their names, or the one that "
             "was modified last.",
     .choices = "name|modified"},
    {.name = "schema",
     .type = OptionType::kNested,
     .help = "The columns and their types, or the path of a schema file: ours, Avro's or "
             "BigQuery's. By default they are inferred."},
});
constexpr auto kOptions = JoinOptions(kCommonOptions, kCsvSourceOptions);

/// Few enough that a later edit of the file rarely changes its split, and with it the identity
/// of its dead letters.
constexpr size_t kIdentifyingBytes = 32;
constexpr std::chrono::milliseconds kTimeBeforeMoreParsers(500);

class FileSource final : public Source {
 public:
  FileSource(Options options, CsvOptions csv)
      : options_(std::move(options)), opener_(options_.Text("encoding"), std::move(csv)) {
    if (options_.Has("format")) format_ = FormatNamed(options_.Text("format"));
  }

  Status UseParser(const std::shared_ptr<Parser>& parser) override {
    if (format_) return BadUsage("give either `format` or `parse`").At(options_.PlaceOf("format"));
    format_ = Format::kCustom;
    parser_ = parser;
    return {};
  }

  Status Check(const std::vector<LocalOutput>& outputs) override {
    std::error_code ignored;
    const bool is_stdin = options_.Text("path") == "-";
    HR_ASSIGN(const fs::path path,
              is_stdin ? fs::path("/dev/stdin") : LocationOf(options_, "path"));
    is_stream_ = is_stdin || fs::is_other(path, ignored);
    // With no file to tell, the pattern's own ending does.
    shape_ = ShapeOf(FormatByName(path));
    // The shell may have pointed standard input at a file that is also output.
    if (is_stream_) {
      return fs::is_regular_file(path, ignored)
                 ? ListInput(path, Format::kText, outputs, opener_.archives()).status()
                 : Status();
    }

    Result<Listing> listing = ListInput(path, format_, outputs, opener_.archives());
    if (!listing.ok()) return Error(listing.error()).At(options_.PlaceOf("path"));
    if (!std::exchange(is_checked_, true)) std::ranges::for_each(listing->notes, LogLine);
    files_ = std::move(listing->files);
    if (options_.Has("latest")) HR_TRY(KeepLatest());
    if (!files_.empty()) shape_ = ShapeOf(files_.front().format);
    return {};
  }

  Status RequireInput() const override {
    std::error_code ignored;
    HR_ASSIGN(const fs::path path, LocationOf(options_, "path"));
    if (is_stream_ || !files_.empty() || fs::is_directory(path, ignored)) return {};
    return BadUsage("no file matches {}", DisplayPath(path)).At(options_.PlaceOf("path"));
  }

  Shape shape() const override { return shape_; }

  const Setting* declared_schema() const override {
    return options_.Has("schema") ? &options_.Nested("schema") : nullptr;
  }

  Status Open(const SourceStart& start) override {
    resumable_ = start.resumable;
    quiet_ = start.quiet;
    may_reopen_ = start.may_reopen;
    threads_ = start.threads;
    if (is_stream_) return OpenStream(start.may_reopen);
    // A glob that has matched before may be watching a drop folder, which is now empty.
    if (start.furthest.empty()) HR_TRY(RequireInput());
    reader_.reset();
    waiting_.clear();
    taken_splits_.clear();
    opener_.Reset();
    return Plan(files_, start);
  }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    if (!reader_) {
      if (waiting_.empty()) return std::nullopt;
      HR_TRY(OpenNext());
    }
    HR_TRY(ParseAhead());
    Batch batch{.split = split_, .split_name = reader_->file().name()};
    HR_TRY(reader_->Read(max_records, batch));
    if (!quiet_) Report(batch);
    batch.source_bytes = reader_->bytes_read() - bytes_counted_;
    bytes_counted_ += batch.source_bytes;
    if (total_bytes_ && reader_->has_bookmark()) batch.end = CurrentPosition();
    if (reader_->finished()) reader_.reset();
    return std::optional(std::move(batch));
  }

  std::optional<uint64_t> total_bytes() const override { return total_bytes_; }

 private:
  struct Waiting {
    InputFile file;
    std::string split;  ///< Empty for a new file.
    Bookmark from{};
    // Once it has been opened:
    std::string stamp{};
    std::unique_ptr<BatchReader> reader{};
  };

  Format FormatByName(const fs::path& path) const {
    return format_.value_or(KindOfFile(path).format.value_or(Format::kJsonLines));
  }

  Result<std::unique_ptr<BatchReader>> OpenReader(const InputFile& input) {
    HR_ASSIGN(File file, opener_.archives().OpenFile(input.path));
    if (parser_) return NewParsedReader(std::move(file), input.path, *parser_, may_reopen_);
    return opener_.Open(std::move(file), input.format, resumable_, input.partition);
  }

  Status OpenOnce(Waiting& next) {
    if (next.reader) return {};
    // Taken first, so that a change from here on shows next time.
    next.stamp = StampOf(next.file);
    HR_ASSIGN(next.reader, OpenReader(next.file));
    return {};
  }

  /// Has more hosts parse the next files, once the run is long enough to repay starting them.
  Status ParseAhead() {
    if (!parser_ || std::chrono::steady_clock::now() - made_ < kTimeBeforeMoreParsers) return {};
    HR_TRY(reader_->ReadAhead());
    for (Waiting& next : waiting_ | std::views::take(threads_ - 1)) {
      if (next.from.offset > 0) continue;
      HR_TRY(OpenOnce(next));
      HR_TRY(next.reader->ReadAhead());
    }
    return {};
  }

  Status KeepLatest() {
    const bool by_time = options_.Text("latest") == "modified";
    if (by_time && IsRemote(options_.Text("path")))
      return BadUsage("in a bucket, `latest` can only be `name`").At(options_.PlaceOf("latest"));
    const auto order = [&](const InputFile& file) {
      std::error_code ignored;
      return std::pair(by_time ? fs::last_write_time(file.path, ignored) : fs::file_time_type(),
                       file.path.native());
    };
    if (!files_.empty()) files_ = {*std::ranges::max_element(files_, {}, order)};
    return {};
  }

  /// A pipe is gone by the next run, so each run's is a split of its own with no position.
  Status OpenStream(bool may_reopen) {
    const Format format = FormatByName(options_.Path("path"));
    File input;
    if (split_.empty()) {
      split_ = UniqueId();
      HR_ASSIGN(input, options_.Text("path") == "-"
                           ? File::Duplicate(STDIN_FILENO, "standard input")
                           : File::Open(options_.Path("path"), O_RDONLY));
      if (may_reopen || IsBinary(format) || parser_) {
        HR_ASSIGN(kept_stream_, KeepStream(input));
      }
    } else if (!kept_stream_.is_open()) {
      return Failed("a pipe cannot be read again");
    }
    if (IsBinary(format)) {
      HR_ASSIGN(File whole, Rewound(kept_stream_));
      HR_TRY(opener_.Include(std::move(whole), format));
    }
    if (kept_stream_.is_open()) {
      HR_ASSIGN(input, Rewound(kept_stream_));
    }
    bytes_counted_ = 0;
    HR_ASSIGN(reader_, parser_ ? NewParsedReader(std::move(input), "", *parser_, may_reopen)
                               : opener_.Open(std::move(input), format, false));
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
      const std::string on_change =
          start.is_keyed && !options_.Has("on_change") ? "reread" : options_.Text("on_change");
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
        if (!quiet_) Log("warning: {}; leaving it out", problem);
        continue;
      }
      Waiting next{files[i], split};
      if (const auto resume = start.resume.find(split); resume != start.resume.end()) {
        ++known;
        if (verdict == Verdict::kUntouched && resume->second == start.furthest.at(split)) continue;
        HR_ASSIGN(const FileCursor cursor, FileCursor::From(resume->second));
        next.from = cursor.bookmark;
      }
      HR_TRY(Examine(files[i]));
      total_bytes_ = *total_bytes_ + files[i].size;
      waiting_.push_back(std::move(next));
    }
    if (!start.resume.empty() && !quiet_) {
      Log("resuming: {} seen before, {} new", Count(known, "file"),
          WithCommas(files.size() - known));
    }
    return {};
  }

  /// Finds out now what would otherwise stop the run when it came to this file.
  Status Examine(const InputFile& input) {
    if (IsBinary(input.format)) {
      HR_ASSIGN(File file, opener_.archives().OpenForColumns(input.path, input.format));
      return opener_.Include(std::move(file), input.format, input.partition);
    }
    if (IsRemote(input.path.native()) || access(input.path.c_str(), R_OK) == 0 ||
        ArchiveHolding(input.path))
      return {};
    return SystemError("open", DisplayPath(input.path));
  }

  /// Tells the user what reading `batch` has shown about the file in hand.
  void Report(const Batch& batch) {
    for (const std::string& note : reader_->TakeNotes()) Log("note: {}", note);
    if (batch.origins.empty() || !std::exchange(is_resuming_, false)) return;
    const auto [record, line] = batch.origins.front();
    Log("resuming {} at {} {}", batch.split_name, line > 0 ? "line" : "record",
        WithCommas(line > 0 ? line : record));
  }

  Status OpenNext() {
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    HR_TRY(OpenOnce(next));
    stamp_ = next.stamp;
    reader_ = std::move(next.reader);
    HR_ASSIGN(head_, reader_->Head());
    is_resuming_ = next.from.offset > 0;
    path_ = next.file.path;
    bytes_counted_ = 0;
    split_ = next.split;
    for (int attempt = 0; next.split.empty(); ++attempt) {
      split_ = Fingerprint(
          fmt::format("{}\n{}\n{}", path_, head_.substr(0, kIdentifyingBytes), attempt));
      if (taken_splits_.insert(split_).second) break;
    }
    if (!is_resuming_) return {};

    HR_ASSIGN(const bool is_intact, reader_->SkipTo(next.from));
    if (!is_intact) return Failed("{} changed during the run", DisplayPath(path_));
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
  FileOpener opener_;
  std::shared_ptr<Parser> parser_;
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
  std::optional<Format> format_;
  Shape shape_ = Shape::kMessages;
  bool is_stream_ = false;
  /// All of a pipe, if it has to be read more than once.
  File kept_stream_;
  std::vector<InputFile> files_;
  bool is_checked_ = false;
  bool quiet_ = false;
  bool resumable_ = false;
  bool may_reopen_ = false;
  size_t threads_ = 1;
  std::optional<uint64_t> total_bytes_;  ///< Absent for a pipe.
  std::deque<Waiting> waiting_;
  std::set<std::string> taken_splits_;

  // The file in hand:
  std::unique_ptr<BatchReader> reader_;
  std::string split_;
  std::string path_;
  std::string_view head_;
  std::string stamp_;
  uint64_t bytes_counted_ = 0;
  bool is_resuming_ = false;
};

Result<std::unique_ptr<Source>> Make(const Options& options) {
  if (options.Has("encoding") && !InputStream::KnowsEncoding(options.Text("encoding"))) {
    return BadUsage("unknown encoding `{}`", options.Text("encoding"))
        .At(options.PlaceOf("encoding"))
        .Hint("`iconv --list` shows the names");
  }
  HR_ASSIGN(CsvOptions csv, ParseCsvOptions(options));
  return std::make_unique<FileSource>(options, std::move(csv));
}

}  // namespace

Component<Source> FileSourceComponent() {
  return {"file",
          "Reads files or standard input: plain, compressed with gzip or zstd, or in ZIP and tar "
          "archives.",
          kOptions, Make};
}

}  // namespace headrace
