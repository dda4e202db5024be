#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "catalog/catalog.h"
#include "core/checkpoint_json.h"
#include "core/limits.h"
#include "core/text.h"
#include "engine/run.h"
#include "support.h"

namespace headrace {
namespace {

using Texts = std::vector<std::string>;

TEST(Advance, MovesSplitsFromWhereTheyStand) {
  Checkpoint checkpoint{{"a", {2, "x"}}, {"b", {7}}};
  ASSERT_TRUE(Succeeded(Advance(checkpoint, {{"a", {{2, "x"}, {5, "y"}}}, {"new", {{}, {1}}}})));
  EXPECT_EQ(checkpoint, (Checkpoint{{"a", {5, "y"}}, {"b", {7}}, {"new", {1}}}));
}

TEST(Advance, FencesAWriterThatWasOvertakenOnAnySplit) {
  const Checkpoint before{{"a", {2}}, {"b", {7, "x"}}};
  for (const auto& [split, from] : {std::pair<std::string, Position>{"b", {}},
                                    {"b", {6, "x"}},
                                    {"b", {8, "x"}},
                                    {"b", {7, "y"}},
                                    {"new", {1}}}) {
    Checkpoint checkpoint = before;
    EXPECT_FALSE(Advance(checkpoint, {{"a", {{2}, {3}}}, {split, {from, {9}}}}).ok());
    EXPECT_EQ(checkpoint, before);
  }
}

// A record is its split and its number, such as "a7". The number decides its fate.
constexpr std::string_view kSplits[] = {"a", "b"};
constexpr std::string_view kTable = "table";
constexpr std::string_view kService = "service";

uint64_t NumberOf(std::string_view record) { return *ParseCount(record.substr(1)); }
bool IsUnreadable(uint64_t number) { return number % 10 == 2; }
bool FailsInStep(uint64_t number) { return number % 10 == 6; }
bool IsRejected(uint64_t number, std::string_view sink) {
  return number % 10 == 3 && sink == kTable;
}
bool IsDropped(uint64_t number) { return number % 10 == 4; }
bool IsDead(uint64_t number, std::string_view sink) {
  return IsUnreadable(number) || FailsInStep(number) || IsRejected(number, sink);
}

Texts Delivered(std::string_view sink, std::string_view split, uint64_t records) {
  Texts texts;
  for (uint64_t number = 1; number <= records; ++number) {
    if (!IsDead(number, sink) && !IsDropped(number))
      texts.push_back(fmt::format("{}{}", split, number));
  }
  return texts;
}

/// All that outlives a run, apart from the state folder.
struct Outside {
  /// Every fake calls this before its effect and, if the effect lasts, again after it.
  Status MayFail(std::string_view call) {
    if (--calls_until_failure != 0) return {};
    return Failed("injected in {}", call);
  }

  Texts AllDelivered(std::string_view sink) const {
    Texts all;
    for (const std::string_view split : kSplits)
      std::ranges::move(Delivered(sink, split, records_per_split), std::back_inserter(all));
    return all;
  }

  uint64_t records_per_split = 0;
  std::atomic<int64_t> calls_until_failure = -1;
  std::map<std::string_view, Texts> visible;
  SinkProgress table_progress;
  Checkpoint acknowledged;
};

class FakeSource final : public Source {
 public:
  explicit FakeSource(Outside& outside) : outside_(outside) {}

  Status Open(const SourceStart& start) override {
    positions_ = start.resume;
    return outside_.MayFail("Source::Open");
  }

  Result<std::optional<Batch>> Read(size_t max_records) override {
    HR_TRY(outside_.MayFail("Source::Read"));
    for (const std::string_view split : kSplits) {
      Batch batch{.split = std::string(split), .split_name = std::string(split)};
      uint64_t& number = positions_[batch.split].records;
      const size_t size = std::min<size_t>(max_records, 1 + (number % 3));
      while (batch.size() < size && number < outside_.records_per_split)
        HR_TRY(AddRecord(++number, batch));
      batch.end = Position{number};
      if (batch.size() > 0) return std::optional(std::move(batch));
    }
    return std::nullopt;
  }

  Status Acknowledge(const Moves& moves) override {
    HR_TRY(outside_.MayFail("Source::Acknowledge"));
    for (const auto& [split, move] : moves) {
      for (const std::string_view sink : {kTable, kService}) {
        const std::set visible(outside_.visible[sink].begin(), outside_.visible[sink].end());
        for (const std::string& record : Delivered(sink, split, move.to.records)) {
          EXPECT_TRUE(visible.contains(record))
              << record << " was acknowledged before it was in the " << sink;
        }
      }
      outside_.acknowledged[split] = move.to;
    }
    return {};
  }

  /// Enough for every lane to start at once.
  std::optional<uint64_t> total_bytes() const override { return 1000 * kBatchBytes; }

 private:
  static Status AddRecord(uint64_t number, Batch& batch) {
    const std::string text = fmt::format("{}{}", batch.split, number);
    if (IsUnreadable(number)) {
      batch.unreadable.push_back({{number}, Failed("unreadable"), text});
      return {};
    }
    batch.origins.push_back({number});
    return batch.records.messages.Append(text);
  }

  Outside& outside_;
  Checkpoint positions_;
};

class FakeStep final : public Step {
 public:
  /// Runs before each batch, on whichever lane has it.
  using Hook = std::function<Status(const Messages&)>;

  FakeStep(bool is_serial, Hook hook) : is_serial_(is_serial), hook_(std::move(hook)) {}

  const std::string& name() const override { return name_; }
  const std::string& version() const override { return name_; }
  bool is_serial() const override { return is_serial_; }
  Shape input_shape() const override { return Shape::kMessages; }
  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<Worker>(hook_);
  }

 private:
  class Worker final : public StepWorker {
   public:
    explicit Worker(Hook hook) : hook_(std::move(hook)) {}

    Status Process(const Records& records, StepOutput& output, const Pulse& pulse) override {
      const Messages& input = records.messages;
      HR_TRY(hook_(input));
      for (uint32_t& row = output.done; row < input.size(); ++row) {
        if (FailsInStep(NumberOf(input[row]))) {
          output.failures.push_back({row, Failed("thrown")});
        } else if (!IsDropped(NumberOf(input[row]))) {
          HR_TRY(output.records.messages.Append(input[row]));
          output.parents.push_back(row);
        }
      }
      return pulse();
    }

   private:
    Hook hook_;
  };

  std::string name_ = "fake";
  bool is_serial_;
  Hook hook_;
};

/// The table keeps its checkpoint and ignores a commit that it has. The service takes all it is
/// sent.
class FakeSink final : public Sink {
 public:
  FakeSink(Outside& outside, std::string_view kind) : outside_(outside), kind_(kind), id_(kind) {}

  const std::string& id() const override { return id_; }
  Resume resume() const override {
    return kind_ == kTable ? Resume::kFromSink : Resume::kFromCatalog;
  }
  bool commits_once() const override { return false; }
  Status Open(const std::string& /*pipeline*/) override { return MayFail("Open"); }

  Result<SinkProgress> Begin(const SinkStart& /*start*/) override {
    HR_TRY(MayFail("Begin"));
    return kind_ == kTable ? outside_.table_progress : SinkProgress();
  }

  Result<Encoded> Encode(const Records& records, size_t first_row) override {
    const Messages& messages = records.messages;
    HR_TRY(MayFail("Encode"));
    Encoded encoded;
    Texts accepted;
    for (auto row = static_cast<uint32_t>(first_row); row < messages.size(); ++row) {
      if (IsRejected(NumberOf(messages[row]), kind_)) {
        encoded.rejected.push_back({row, Failed("rejected")});
      } else {
        accepted.emplace_back(messages[row]);
      }
    }
    encoded.write = [this, accepted] {
      std::ranges::copy(accepted, std::back_inserter(written_));
      return MayFail("write");
    };
    return encoded;
  }

  Result<std::string> Prepare(const CommitInfo& commit) override {
    HR_TRY(MayFail("Prepare"));
    return Dump({{"id", commit.id},
                 {"moves", commit.moves},
                 {"dead_letters", commit.dead_letters},
                 {"records", std::exchange(written_, {})}});
  }

  Status Commit(const std::string& prepared) override {
    HR_TRY(MayFail("Commit, before its effect"));
    const Json commit = Json::parse(prepared);
    if (kind_ == kTable) {
      SinkProgress& progress = outside_.table_progress;
      if (commit["id"] <= progress.last_commit) return {};
      HR_TRY(Advance(progress.checkpoint, commit["moves"]));
      progress.last_commit = commit["id"];
      progress.dead_letters = commit["dead_letters"];
    }
    std::ranges::move(commit["records"].get<Texts>(), std::back_inserter(outside_.visible[kind_]));
    return MayFail("Commit, after its effect");
  }

 private:
  Status MayFail(std::string_view call) {
    return outside_.MayFail(fmt::format("the {}'s {}", id_, call));
  }

  Outside& outside_;
  std::string_view kind_;
  std::string id_;
  Texts written_;
};

/// A source, two sinks and a state folder, which any number of runs can share.
class Deployment {
 public:
  Deployment(uint64_t records_per_split, uint64_t commit_every, size_t threads)
      : settings_{.state = fs::temp_directory_path() / ("headrace-test-" + UniqueId()),
                  .threads = threads,
                  .commit_every = commit_every,
                  .commit_interval = std::chrono::hours(1)} {
    outside_.records_per_split = records_per_split;
  }

  ~Deployment() { fs::remove_all(settings_.state); }

  Outside& outside() { return outside_; }
  void SwapSinks() { std::swap(sinks_[0], sinks_[1]); }

  Result<Counts> RunWith(std::vector<std::unique_ptr<Step>> steps) {
    Pipeline pipeline{.key = "test",
                      .source = std::make_unique<FakeSource>(outside_),
                      .steps = std::move(steps),
                      .settings = settings_};
    for (const std::string_view sink : sinks_)
      pipeline.sinks.push_back(std::make_unique<FakeSink>(outside_, sink));
    return Run(pipeline, {});
  }

  /// Calls count from 1. The run succeeds if it makes too few.
  Result<Counts> RunFailingAt(int64_t call) {
    outside_.calls_until_failure = call;
    std::vector<std::unique_ptr<Step>> steps;
    steps.push_back(std::make_unique<FakeStep>(
        false, [this](const Messages&) { return outside_.MayFail("Process"); }));
    return RunWith(std::move(steps));
  }

  void ExpectEveryRecordAccountedFor() {
    EXPECT_EQ(outside_.visible[kTable], outside_.AllDelivered(kTable));
    std::set<std::string> seen;
    Texts first_copies = outside_.visible[kService];
    std::erase_if(first_copies,
                  [&](const std::string& record) { return !seen.insert(record).second; });
    EXPECT_EQ(first_copies, outside_.AllDelivered(kService));

    const Result<std::multiset<std::string>> letters = DeadLetters();
    ASSERT_TRUE(Succeeded(letters.status()));
    EXPECT_EQ(*letters, ExpectedDeadLetters());
  }

 private:
  static std::string Letter(std::string_view record, std::string_view sink) {
    return fmt::format("{} for the {}", record, sink);
  }

  std::multiset<std::string> ExpectedDeadLetters() const {
    std::multiset<std::string> letters;
    for (const std::string_view sink : sinks_) {
      for (const std::string_view split : kSplits) {
        for (uint64_t number = 1; number <= outside_.records_per_split; ++number) {
          if (IsDead(number, sink))
            letters.insert(Letter(fmt::format("{}{}", split, number), sink));
        }
      }
    }
    return letters;
  }

  Result<std::multiset<std::string>> DeadLetters() const {
    HR_ASSIGN(const auto catalog, Catalog::Open(settings_.state));
    HR_ASSIGN(const auto ids, catalog->FindLetters({}));
    std::multiset<std::string> letters;
    HR_TRY(catalog->ReadLetters(ids, [&](DeadLetter& letter) {
      EXPECT_EQ(letter.attempts, 1U) << letter.original.text;
      for (const std::string& sink : letter.sinks)
        letters.insert(Letter(letter.original.text, sink));
      return Status();
    }));
    return letters;
  }

  RunSettings settings_;
  Outside outside_;
  std::array<std::string_view, 2> sinks_{kTable, kService};
};

constexpr int64_t kNoCall = -1;

/// Fails a run at `call` and the next one at `recovery_call`. False if the first made too few
/// calls.
bool CheckRecovery(Deployment& deployment, int64_t call, int64_t recovery_call) {
  const Result<Counts> first = deployment.RunFailingAt(call);
  if (first.ok()) {
    EXPECT_GT(deployment.outside().calls_until_failure, 0)
        << "the failure of call " << call << " was swallowed";
    return false;
  }
  SCOPED_TRACE(
      fmt::format("call {} ({}), then call {}", call, first.error().message, recovery_call));
  EXPECT_TRUE(first.error().message.starts_with("injected"));
  if (const Result<Counts> second = deployment.RunFailingAt(recovery_call); !second.ok()) {
    EXPECT_TRUE(second.error().message.starts_with("injected")) << second.error().message;
    EXPECT_TRUE(Succeeded(deployment.RunFailingAt(kNoCall).status()));
  }
  deployment.ExpectEveryRecordAccountedFor();
  return !testing::Test::HasFailure();
}

void CheckRecoveryFromEachCall(bool table_first, size_t threads) {
  // Recovery is over within this many calls. A quick test tries one of them for each first failure.
  constexpr int64_t kRecoveryCalls = 12;
  for (int64_t call = 1;; ++call) {
    for (int64_t attempt = 0; attempt < (IsSoaking() ? kRecoveryCalls : 1); ++attempt) {
      Deployment deployment(/*records_per_split=*/6, /*commit_every=*/4, threads);
      if (!table_first) deployment.SwapSinks();
      if (CheckRecovery(deployment, call, 1 + ((call + attempt) % kRecoveryCalls))) continue;
      EXPECT_GT(call, 50);
      return;
    }
  }
}

TEST(CommitProtocol, RecoversFromAFailureAtAnyCall) {
  CheckRecoveryFromEachCall(/*table_first=*/true, 1);
}

TEST(CommitProtocol, RecoversWithTheTableLastAndSeveralLanes) {
  CheckRecoveryFromEachCall(/*table_first=*/false, 3);
}

TEST(CommitProtocol, AcknowledgesEverythingAndThenHasNothingToDo) {
  Deployment deployment(/*records_per_split=*/10, /*commit_every=*/4, /*threads=*/1);
  const Outside& outside = deployment.outside();
  ASSERT_TRUE(Succeeded(deployment.RunFailingAt(kNoCall).status()));
  EXPECT_EQ(outside.acknowledged, (Checkpoint{{"a", {10}}, {"b", {10}}}));

  const uint64_t last_commit = outside.table_progress.last_commit;
  ASSERT_TRUE(Succeeded(deployment.RunFailingAt(kNoCall).status()));
  EXPECT_EQ(outside.table_progress.last_commit, last_commit);
  EXPECT_EQ(outside.visible.at(kService), outside.AllDelivered(kService));
  deployment.ExpectEveryRecordAccountedFor();
}

/// Holds batches up at random, so that later ones overtake them.
class Staller {
 public:
  explicit Staller(uint64_t seed) : random_(seed) {}

  Status Stall() {
    std::unique_lock lock(mutex_);
    const std::chrono::microseconds time(random_.OneIn(4) ? random_.Below(2000) : 0);
    lanes_.insert(std::this_thread::get_id());
    lock.unlock();
    std::this_thread::sleep_for(time);
    return {};
  }

  size_t lanes_seen() const { return lanes_.size(); }

 private:
  std::mutex mutex_;
  Random random_;
  std::set<std::thread::id> lanes_;
};

void CheckOrder(size_t threads, Random& random) {
  SCOPED_TRACE(fmt::format("{} threads", threads));
  Deployment deployment(/*records_per_split=*/150, /*commit_every=*/30 + random.Below(200),
                        threads);
  Staller staller(random.Bits());
  const auto stall = [&](const Messages&) { return staller.Stall(); };
  Texts seen_by_serial_step;
  const auto note = [&](const Messages& input) {
    for (size_t row = 0; row < input.size(); ++row) seen_by_serial_step.emplace_back(input[row]);
    return Status();
  };
  std::vector<std::unique_ptr<Step>> steps;
  steps.push_back(std::make_unique<FakeStep>(false, stall));
  steps.push_back(std::make_unique<FakeStep>(true, note));
  steps.push_back(std::make_unique<FakeStep>(false, stall));

  ASSERT_TRUE(Succeeded(deployment.RunWith(std::move(steps)).status()));
  EXPECT_EQ(staller.lanes_seen() > 1, threads > 1);
  EXPECT_EQ(seen_by_serial_step, deployment.outside().AllDelivered(kService));
  EXPECT_EQ(deployment.outside().visible[kService], seen_by_serial_step);
  deployment.ExpectEveryRecordAccountedFor();
}

TEST(Lanes, KeepTheOrderOfTheSourceWhenStepsStall) {
  ForEachSeed(2, [](Random& random) {
    for (const size_t threads : {1, 2, 3, 8}) CheckOrder(threads, random);
  });
}

}  // namespace
}  // namespace headrace
