// Custom ingest. The code writes to a temporary file, from which a page is read only once its
// cursor has followed it, and can be read again for as long as it is not committed.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "parcels/parcel_records.h"
#include "steps/code_stages.h"

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;

/// The colon keeps a file source from taking it for a file's.
constexpr const char* kSplit = "code:ingest";

Status NoPulse() { return {}; }

Position PositionIn(const Checkpoint& checkpoint) {
  return checkpoint.contains(kSplit) ? checkpoint.at(kSplit) : Position();
}

class CodeSource final : public Source {
 public:
  CodeSource(std::shared_ptr<Code> code, Options options)
      : code_(std::move(code)), options_(std::move(options)), host_(code_) {}

  Shape shape() const override { return Shape::kMixed; }
  const Setting* declared_schema() const override {
    return options_.Has("schema") ? &options_.Nested("schema") : nullptr;
  }

  Status Open(const SourceStart& start) override {
    start_ = start;
    const Position resume = PositionIn(start.resume);
    if (resume != PositionIn(start.furthest)) {
      return BadUsage(
                 "{} has one cursor, so it cannot feed sinks that have had different parts of "
                 "its records",
                 code_->name())
          .Hint("give each sink a pipeline of its own, or add --reset");
    }
    if (marks_.empty()) {
      HR_ASSIGN(output_, File::Temporary());
      marks_.push_back({ParcelReader(output_), resume});
      if (!resume.cursor.empty())
        Log("resuming {} after {}", code_->name(), Count(resume.records, "record"));
      HR_TRY(Pull(resume.cursor));
    }
    const auto last = std::ranges::find(marks_.rbegin(), marks_.rend(), resume, &Mark::position);
    if (start.resumable && last != marks_.rend()) DropMarksBefore(std::prev(last.base()));
    at_ = marks_.front();
    marks_.erase(marks_.begin() + 1, marks_.end());
    if (pause_at_ && at_->reader.offset() >= *pause_at_) {
      pause_at_.reset();
      round_began_ = Clock::now();
    }
    round_start_ = at_->position;
    is_past_cursor_ = has_said_all_ = false;
    return {};
  }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    if (!pause_at_ && IsTimeToPause()) pause_at_ = at_->reader.offset();
    if (pause_at_ && at_->reader.is_at(*pause_at_)) return std::nullopt;
    Batch batch{.split = kSplit, .split_name = code_->name()};
    if (at_->reader.is_at(readable_) && is_pulling_) HR_TRY(Await());
    if (!at_->reader.is_at(readable_)) {
      HR_TRY(Take(max_records, batch));
    } else if (!is_pulling_ && !pause_at_) {
      HR_TRY(failure_);
      if (start_.resumable || std::exchange(has_said_all_, true)) return std::nullopt;
      batch.end = Position{Position::kAllRecords};
    }
    return std::optional(std::move(batch));
  }

  bool is_repeatable() const override { return false; }
  bool has_more() const override { return pause_at_.has_value(); }

 private:
  /// A place in the file just after a cursor.
  struct Mark {
    ParcelReader reader;
    Position position;
  };

  Status Pull(const std::string& cursor) {
    is_pulling_ = true;
    time_ = {};
    pull_start_ = readable_;
    HR_TRY(output_.Truncate(readable_));
    if (lseek(output_.fd(), 0, SEEK_END) < 0) return SystemError("write", output_.name());
    return host_.Begin({{"do", "ingest"}, {"spools", true}, {"cursor", cursor}},
                       {{"output", &output_}});
  }

  Status Await() {
    HostWatch watch = code_->Watch();
    watch.time_so_far = &time_;
    HR_ASSIGN(JobAnswer answer, host_.AwaitJob(watch, "without giving a record", NoPulse));
    if (answer.size > 0) time_ = {};
    is_pulling_ = answer.has_more;
    if (answer.is_at_cursor) retries_ = 0;
    if (!answer.error) {
      if (answer.is_at_cursor || !start_.resumable)
        readable_ = std::max(readable_, pull_start_ + answer.size);
      return {};
    }
    if (answer.wants_retry && !is_past_cursor_ && retries_ < code_->setup().retries) {
      Log("warning: {} will go on from its last cursor: {}", code_->name(), answer.error->message);
      HR_TRY(WaitToRetry(retries_++, NoPulse));
      return Pull(at_->position.cursor);
    }
    answer.error->message = fmt::format("{} failed: {}", code_->name(), answer.error->message);
    failure_ = *answer.error;
    // The pages before the failure are committed first.
    if (start_.pause && at_->position != round_start_) pause_at_ = readable_;
    return {};
  }

  Status Take(size_t max_records, Batch& batch) {
    HR_ASSIGN(ParcelReader::Item item, at_->reader.Next(readable_, max_records));
    is_past_cursor_ = !item.cursor;
    batch.is_midway = start_.resumable && is_past_cursor_;
    batch.records = std::move(item.records);
    batch.origins.resize(batch.records.size());
    for (Origin& origin : batch.origins) origin.record = ++at_->position.records;
    if (!item.cursor) return {};
    at_->position.cursor = std::move(*item.cursor);
    batch.end = at_->position;
    marks_.push_back(*at_);
    if (!start_.may_reopen) DropMarksBefore(marks_.end() - 1);
    return {};
  }

  bool IsTimeToPause() const {
    const uint64_t records = at_->position.records - round_start_.records;
    if (!start_.pause || !start_.may_reopen || is_past_cursor_ || records == 0) return false;
    return Clock::now() - round_began_ >= start_.pause->after_time ||
           records >= start_.pause->after_records;
  }

  void DropMarksBefore(std::vector<Mark>::iterator mark) {
    marks_.erase(marks_.begin(), mark);
    // Where the file system cannot, the space comes back when the run ends.
    std::ignore = fallocate(output_.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                            static_cast<off_t>(marks_.front().reader.offset()));
  }

  std::shared_ptr<Code> code_;
  Options options_;
  SourceStart start_;

  HiredHost host_;
  File output_;
  uint64_t readable_ = 0;
  bool is_pulling_ = false;
  uint64_t pull_start_ = 0;
  Clock::duration time_{};
  uint64_t retries_ = 0;
  Status failure_;

  /// From the last that is known to be committed.
  std::vector<Mark> marks_;
  std::optional<Mark> at_;
  bool is_past_cursor_ = false;
  bool has_said_all_ = false;

  Position round_start_;
  Clock::time_point round_began_ = Clock::now();
  std::optional<uint64_t> pause_at_;
};

}  // namespace

Result<std::unique_ptr<Source>> NewCodeSource(CodeSetup setup, const Options& options) {
  if (options.Has("look_back") && !options.Has("cursor_column"))
    return BadUsage("`look_back` needs `cursor_column`").At(options.PlaceOf("look_back"));
  setup.settings.update({{"stage", "ingest"},
                         {"cursor_column", options.Text("cursor_column")},
                         {"look_back", options.Text("look_back")}});
  HR_ASSIGN(std::shared_ptr<Code> code, Code::Load(std::move(setup)));
  return std::make_unique<CodeSource>(std::move(code), options);
}

}  // namespace headrace
