#include "cli/report.h"

#include <unistd.h>

#include <chrono>
#include <csignal>

#include "authoring/display.h"
#include "authoring/profile.h"
#include "core/log.h"
#include "core/text.h"
#include "pipeline/build.h"

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kLettersShown = 5;
constexpr std::chrono::milliseconds kRedrawInterval(200);

std::atomic<bool> interrupted = false;

/// The first signal asks the run to stop; a second ends the process.
void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

double MegabytesPerSecond(const Counts& counts, Seconds elapsed) {
  return static_cast<double>(counts.source_bytes) / 1e6 / elapsed.count();
}

std::string ProgressLine(const Counts& counts, std::optional<uint64_t> total_bytes,
                         Seconds elapsed) {
  std::string line = fmt::format("{}, {:.1f} MB/s", Count(counts.in, "record"),
                                 MegabytesPerSecond(counts, elapsed));
  if (counts.dead > 0) line += fmt::format(", {} dead", WithCommas(counts.dead));
  if (total_bytes && counts.source_bytes > 0) {
    const double done =
        std::min(1.0, static_cast<double>(counts.source_bytes) / static_cast<double>(*total_bytes));
    const auto left = static_cast<int64_t>(elapsed.count() * (1 - done) / done) + 1;
    line += fmt::format(", {:.0f}%, {}:{:02} left", 100 * done, left / 60, left % 60);
  }
  return line;
}

}  // namespace

std::string DescribeOrigin(const DeadLetter& letter) {
  return authoring::DescribeOrigin(letter.split_name, letter.origin);
}

std::string DescribeStage(const DeadLetter& letter) {
  if (!letter.step.empty()) return letter.step;
  return letter.stage == DeadLetter::Stage::kSource ? "source" : "sink";
}

Result<ExitStatus> RunAndReport(Pipeline& pipeline, bool profiles) {
  const Clock::time_point start = Clock::now();
  Clock::time_point drawn = start;
  uint64_t letters = 0;
  RunObserver observer{.interrupted = &interrupted};
  observer.on_dead_letter = [&](const DeadLetter& letter) {
    if (++letters > kLettersShown) return;
    Error brief = letter.error;
    brief.stack.clear();
    if (letters > 1) brief.hint.clear();
    Log("dead letter: {}: {}", DescribeOrigin(letter),
        letters > 1 ? brief.ToString() : authoring::Diagnose(brief));
  };
  authoring::Profile profile;
  if (profiles) {
    observer.on_batch = [&](const Journey& journey) {
      profile.Add(journey);
      return Status();
    };
  }
  if (isatty(STDERR_FILENO) != 0 &&
      (isatty(STDOUT_FILENO) == 0 || pipeline.sinks.front()->id() != "-")) {
    observer.on_progress = [&](const Counts& counts, std::optional<uint64_t> total_bytes) {
      if (Clock::now() - drawn < kRedrawInterval) return;
      drawn = Clock::now();
      ShowStatusLine(ProgressLine(counts, total_bytes, drawn - start));
    };
  }
  CatchInterrupts();
  HR_ASSIGN(const Counts counts, Run(pipeline, observer));

  ShowStatusLine("");
  const Seconds elapsed = Clock::now() - start;
  if (profiles) LogLine(profile.Report(pipeline));
  Log("{} in, {} out, {} dropped, {} dead ({:.2f} s{})", counts.in, counts.out, counts.dropped,
      counts.dead, elapsed.count(),
      counts.source_bytes >= 1'000'000
          ? fmt::format(", {:.0f} MB/s", MegabytesPerSecond(counts, elapsed))
          : "");
  if (counts.in > 0 && counts.out == 0 && counts.dead == 0 && counts.dropped > 0) {
    const bool has_script = std::ranges::any_of(pipeline.steps, [](const auto& step) {
      // Only code has a function's name after its file's.
      return step->name().find(':') != std::string::npos;
    });
    Log("WARNING: the steps dropped every record, so nothing was delivered.{}",
        has_script ? " Is a `return` missing?" : "");
  }
  if (counts.dead == 0) return ExitStatus::kSuccess;
  const std::string state = DisplayPath(pipeline.settings.state);
  Log("see `headrace dead-letters list{}`", state == kDefaultState ? "" : " --state " + state);
  return ExitStatus::kDeadLetters;
}

}  // namespace headrace
