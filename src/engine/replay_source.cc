#include "engine/replay_source.h"

#include <algorithm>

#include "core/limits.h"
#include "core/rows_module.h"

namespace headrace {
namespace {

using Stage = DeadLetter::Stage;

class ReplaySource final : public Source {
 public:
  ReplaySource(const Pipeline& pipeline, LetterFilter filter)
      : pipeline_(pipeline), filter_(std::move(filter)) {}

  Status Open(const SourceStart& /*start*/) override {
    HR_ASSIGN(catalog_, Catalog::Open(pipeline_.settings.state));
    HR_ASSIGN(ids_, catalog_->FindLetters(filter_));
    next_ = 0;
    file_.reset();
    return {};
  }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    if (file_) return ReadParsed(max_records);
    std::optional<Batch> batch;
    std::vector<StoredRecord> records;
    size_t bytes = 0;
    bool is_full = false;
    const auto take = [&](DeadLetter& letter) -> Status {
      HR_ASSIGN(Batch home, BatchFor(letter));
      if (letter.original.layout == kFileLayout) {
        is_full = true;
        return batch ? Status() : BeginParsing(letter, std::move(home));
      }
      const StoredRecord& record =
          home.first_step > Birthplace(letter) && letter.input ? *letter.input : letter.original;
      const auto route = [](const Batch& of) {
        return std::tie(of.split, of.split_name, of.first_step, of.only_sinks);
      };
      is_full = batch && (route(*batch) != route(home) ||
                          batch->origins.size() + batch->unreadable.size() >= max_records ||
                          bytes >= kBatchBytes ||
                          (!records.empty() && records.front().layout != record.layout));
      if (is_full) return {};
      if (!batch) batch = std::move(home);
      bytes += record.text.size();
      if (letter.stage == Stage::kSource) {
        // No code can mend it.
        batch->unreadable.push_back({letter.origin, std::move(letter.error), record.text});
        return {};
      }
      records.push_back(record);
      batch->origins.push_back(letter.origin);
      batch->reentries.push_back({letter.id, std::move(letter.output), std::move(letter.original)});
      return {};
    };
    for (; next_ < ids_.size() && !is_full; next_ += is_full ? 0 : 1)
      HR_TRY(catalog_->ReadLetters({&ids_[next_], 1}, take));
    if (file_) return ReadParsed(max_records);
    if (batch) {
      HR_ASSIGN(batch->records, Revive(records));
    }
    return batch;
  }

 private:
  /// A file that the parser refused, on its way through the parser as it is now.
  struct FileInHand {
    int64_t letter;
    Batch route;
    std::shared_ptr<File> content;
    std::unique_ptr<Parsing> parsing{};
    uint64_t records = 0;
  };

  Status BeginParsing(const DeadLetter& letter, Batch route) {
    if (!pipeline_.parser)
      return BadUsage("dead letter {} is a file, and the pipeline no longer has a parser",
                      letter.id);
    HR_ASSIGN(File content, File::Temporary());
    HR_TRY(catalog_->ReadOriginal(letter, [&](auto bytes) { return content.Write(bytes); }));
    HR_ASSIGN(File copy, File::Duplicate(content.fd(), letter.split_name));
    file_ = FileInHand{letter.id, std::move(route), std::make_shared<File>(std::move(content))};
    HR_ASSIGN(file_->parsing, pipeline_.parser->Parse({std::move(copy), "", letter.split_name},
                                                      /*keep=*/true));
    return {};
  }

  Result<std::optional<Batch>> ReadParsed(size_t max_records) {
    Batch batch = file_->route;
    HR_ASSIGN(Parsing::Part part, file_->parsing->Next(max_records));
    if (part.is_last) batch.parsed_letter = file_->letter;
    AddParsed(std::move(part), *pipeline_.parser, file_->content, file_->records, batch);
    if (batch.parsed_letter) {
      file_.reset();
      ++next_;
    }
    return std::optional(std::move(batch));
  }

  /// An empty batch that takes the letter's route.
  Result<Batch> BatchFor(const DeadLetter& letter) const {
    Batch batch{.split = letter.split, .split_name = letter.split_name};
    for (const auto& sink : pipeline_.sinks) {
      if (std::ranges::count(letter.sinks, sink->id()) > 0) batch.only_sinks.push_back(sink->id());
    }
    if (letter.stage == Stage::kSource) return batch;
    HR_ASSIGN(batch.first_step, EntryNode(letter));
    for (size_t step = batch.first_step; step < pipeline_.steps.size(); ++step) {
      if (!pipeline_.steps[step]->is_set_wide()) continue;
      return BadUsage("dead letter {} failed before {}, whose result depends on all the rows",
                      letter.id, pipeline_.steps[step]->name())
          .Hint("run the pipeline again instead, with --reset if it is incremental");
    }
    return batch;
  }

  /// The node at which the letter's original was read, or came out of a set-wide step.
  size_t Birthplace(const DeadLetter& letter) const {
    size_t node = std::min(letter.step_index, pipeline_.steps.size());
    while (node > 0 && !pipeline_.steps[node - 1]->is_set_wide()) --node;
    return node;
  }

  Result<size_t> EntryNode(const DeadLetter& letter) const {
    const auto& steps = pipeline_.steps;
    std::optional<size_t> stage;
    if (letter.stage == Stage::kSink) {
      const auto sink = std::ranges::find(pipeline_.sinks, letter.sinks.front(), &Sink::id);
      stage =
          pipeline_.SinkStage(sink == pipeline_.sinks.end() ? 0 : sink - pipeline_.sinks.begin());
    } else if (letter.step_index == 0) {
      return 0;
    } else if (letter.step_index < steps.size() &&
               steps[letter.step_index]->name() == letter.step) {
      stage = letter.step_index;
    } else if (const auto moved = std::ranges::find(steps, letter.step, &Step::name);
               moved != steps.end()) {
      stage = moved - steps.begin();
    }
    // What a sink or a schema refused is mended by mending the code. That can be run again unless
    // the record had siblings, which have been delivered.
    const bool was_refused =
        stage && (*stage >= steps.size() || steps[*stage]->learner() != nullptr ||
                  steps[*stage]->version().empty());
    // Repeating mere conversions repeats no code, and tells later steps the record's types.
    const auto is_code = [](const auto& step) { return !step->version().empty(); };
    const auto earlier = std::span(steps).first(std::min(stage.value_or(0), steps.size()));
    if (letter.output.empty() && (was_refused || std::ranges::none_of(earlier, is_code)))
      return Birthplace(letter);
    if (stage || letter.step_index < steps.size())
      return pipeline_.InputNode(stage.value_or(letter.step_index));
    return BadUsage("dead letter {} failed in {}, which the pipeline no longer has", letter.id,
                    letter.step);
  }

  const Pipeline& pipeline_;
  LetterFilter filter_;
  std::unique_ptr<Catalog> catalog_;
  std::vector<int64_t> ids_;
  size_t next_ = 0;
  std::optional<FileInHand> file_;
};

}  // namespace

std::unique_ptr<Source> NewReplaySource(const Pipeline& pipeline, LetterFilter filter) {
  return std::make_unique<ReplaySource>(pipeline, std::move(filter));
}

}  // namespace headrace
