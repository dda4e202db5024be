#include <algorithm>
#include <chrono>
#include <thread>

#include "authoring/cases/test_suite.h"
#include "authoring/display.h"
#include "authoring/project_files.h"
#include "cli/command.h"
#include "cli/workshop.h"
#include "core/log.h"
#include "core/text.h"
#include "pipeline/build.h"

namespace headrace {
namespace {

using authoring::CaseResult;
using authoring::FileResult;
using authoring::FileWatch;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kWatchInterval(200);

struct Arguments {
  std::vector<std::string> paths{"."};
  authoring::SuiteOptions options;
  bool watch = false;
  bool json = false;
  std::string junit;
  // For recording:
  uint64_t records = 0;
  PipelineFlags source;
  std::vector<int64_t> dead_letters;
  std::string state{kDefaultState};
};

Result<std::vector<FileResult>> Record(const Arguments& arguments) {
  std::error_code ignored;
  if (arguments.paths.size() != 1 || fs::is_directory(arguments.paths.front(), ignored))
    return BadUsage("name the one test file, code or pipeline to add cases to");
  Recipe source;
  HR_TRY(arguments.source.ApplyTo(source));
  HR_ASSIGN(FileResult result,
            authoring::RecordCases(
                {fs::absolute(arguments.paths.front()), arguments.records, source.assignments,
                 arguments.dead_letters, fs::absolute(arguments.state)},
                WorkshopWith({})));
  if (!result.updated.empty())
    Log("note: {} now holds real records; read it before you share it", result.path);
  return std::vector{std::move(result)};
}

/// Tells `watch`, if there is one, of each file before it is read.
Result<std::vector<FileResult>> RunFiles(const Arguments& arguments, FileWatch* watch) {
  const authoring::Workshop workshop = WorkshopWith({});
  HR_ASSIGN(const std::vector<fs::path> paths, authoring::FindCaseFiles(arguments.paths));
  std::vector<FileResult> results;
  for (const fs::path& path : paths) {
    if (watch != nullptr) watch->AddFile(path);
    HR_ASSIGN(const authoring::CaseFile file, authoring::ReadCaseFile(path));
    if (watch != nullptr) WatchInputsOf(file, workshop, *watch);
    HR_ASSIGN(FileResult result, RunCaseFile(file, workshop, arguments.options));
    results.push_back(std::move(result));
  }
  return results;
}

Result<ExitStatus> Test(const Arguments& arguments, FileWatch* watch) {
  const Clock::time_point start = Clock::now();
  const bool records = arguments.records > 0 || !arguments.dead_letters.empty();
  HR_ASSIGN(const auto files, records ? Record(arguments) : RunFiles(arguments, watch));
  size_t cases = 0;
  size_t passed = 0;
  for (const FileResult& file : files) {
    cases += file.cases.size();
    passed += std::ranges::count_if(file.cases, &CaseResult::passed);
    if (!arguments.json) HR_TRY(Print(DescribeResults(file)));
    for (size_t i = 0; arguments.json && i < file.cases.size(); ++i)
      HR_TRY(PrintJson(CaseJson(file.cases[i])));
  }
  if (cases == 0) return BadUsage("no case has `{}` in its name", arguments.options.filter);
  if (!arguments.junit.empty()) HR_TRY(authoring::WriteFile(arguments.junit, JUnitReport(files)));
  Log("{} passed, {} failed ({:.2f} s)", passed, cases - passed,
      std::chrono::duration<double>(Clock::now() - start).count());
  return passed == cases ? ExitStatus::kSuccess : ExitStatus::kFailed;
}

[[noreturn]] void Watch(const Arguments& arguments) {
  for (;;) {
    FileWatch watch(WorkshopWith({}).registry);
    for (const std::string& path : arguments.paths) watch.AddFolder(path);
    if (const Result<ExitStatus> outcome = Test(arguments, &watch); !outcome.ok())
      Log("error: {}", authoring::Diagnose(outcome.error()));
    Log("waiting for a change; Control-C stops\n");
    while (!watch.HasChanged()) std::this_thread::sleep_for(kWatchInterval);
  }
}

}  // namespace

void AddTestCommand(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand("test", "Run the cases in *.test.yaml files");
  command
      .add_option("paths", arguments->paths, "Test files, folders, or code that has a test file")
      ->type_name("PATH");
  command.add_option("--only", arguments->options.filter, "Only cases with this in their name")
      ->type_name("TEXT");
  auto* update = command.add_flag("--update", arguments->options.updates,
                                  "Write what happens into the cases that fail");
  auto* watch =
      command.add_flag("--watch", arguments->watch, "Run again on every save")->excludes(update);
  command.add_flag("--json", arguments->json, "Print one JSON object for each case");
  command.add_option("--junit", arguments->junit, "Also write a JUnit report")->type_name("FILE");
  auto* record =
      command
          .add_option("--record", arguments->records, "Add cases from the source's first records")
          ->type_name("N")
          ->check(CLI::PositiveNumber.description(""))
          ->excludes(watch);
  command.add_option("--from", arguments->source.values["--from"], "The source to record from")
      ->type_name("SOURCE")
      ->needs(record);
  command.add_option("--from-format", arguments->source.values["--from-format"], "Its format")
      ->type_name("FORMAT")
      ->needs(record);
  command.add_option("--dead-letter", arguments->dead_letters, "Add a case from this dead letter")
      ->type_name("ID")
      ->allow_extra_args(false)
      ->excludes(watch)
      ->excludes(record);
  command
      .add_option("--state", arguments->state, "The state folder that has it (default: .headrace)")
      ->type_name("DIR");
  OnChosen(command, action, [arguments] {
    if (arguments->watch) Watch(*arguments);
    return Test(*arguments, nullptr);
  });
}

}  // namespace headrace
