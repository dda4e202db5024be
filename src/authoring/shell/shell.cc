#include "authoring/shell/shell.h"

#include <algorithm>
#include <array>

#include "authoring/display.h"
#include "authoring/json_text.h"
#include "authoring/stub_sources.h"
#include "authoring/warm_step.h"
#include "core/text.h"
#include "formats/json_minify.h"
#include "formats/json_scanner.h"
#include "formats/utf8.h"
#include "pipeline/build.h"

namespace headrace::authoring {
namespace {

constexpr std::string_view kHelp =
    R"({"id": 1}             a record for the code; a JSON list is several
.text LINE            a record of plain text
.next [N]             the next record of the source, or the next N
.again                the last records again
.load FILE[:NAME]     other code, or a pipeline
.property KEY=VALUE   a value that the code can read
.quit                 or Control-D
Any other line is JavaScript if the code is, and otherwise a record of plain text.
Saving the code loads it again, and repeats the last records.
)";
constexpr auto kCommands = std::to_array<std::string_view>(
    {".text", ".next", ".again", ".load", ".property", ".help", ".quit"});

/// Types are inferred from all that is read at once, so it had better be more than is asked for.
constexpr uint64_t kReadAhead = 1000;

Error NothingLoaded() { return BadUsage("no code is loaded").Hint("enter .load FILE"); }

/// The argument of `name(...)`, without its quotes, if the entry is just that.
std::optional<std::string_view> ArgumentOf(std::string_view name, std::string_view entry) {
  if (entry.ends_with(';')) entry.remove_suffix(1);
  if (!entry.starts_with(fmt::format("{}(", name)) || !entry.ends_with(')')) return std::nullopt;
  std::string_view inside = Trim(entry.substr(name.size() + 1, entry.size() - name.size() - 2));
  if (inside.size() >= 2 && (inside.front() == '"' || inside.front() == '\''))
    inside = inside.substr(1, inside.size() - 2);
  return inside;
}

bool IsRecord(std::string_view entry) {
  return entry.starts_with('{') ||
         (entry.starts_with('[') && Trim(entry.substr(1)).starts_with('{'));
}

Result<std::vector<std::string>> ParseRecords(std::string_view entry) {
  JsonScanner scanner;
  if (scanner.ScanCopy(entry) != JsonScanner::Outcome::kValid)
    return scanner.Explain().Hint("keys need double quotes; .text LINE passes any text as it is");
  if (entry.starts_with('{')) {
    std::string record;
    AppendMinified(entry, record);
    return std::vector{std::move(record)};
  }
  std::vector<std::string> records;
  for (const JsonPart& item : PartsOf(scanner.text())) records.emplace_back(item.value);
  return records;
}

const Setting* FirstScript(const Setting& root) {
  const Setting* steps = root.Find("steps");
  if (steps == nullptr) return nullptr;
  const auto found = std::ranges::find_if(steps->children, [](const Setting& step) {
    const Setting* type = step.Find("type");
    return type != nullptr && Lowercase(type->text) == "javascript";
  });
  return found == steps->children.end() ? nullptr : &*found;
}

/// A step's name is "FILE:FUNCTION".
std::string EntryOf(const Setting& script, const Pipeline& pipeline) {
  const std::string file = fs::path(script.Find("path")->text).filename().native() + ":";
  for (const auto& step : pipeline.steps) {
    if (step->name().starts_with(file)) return step->name().substr(file.size());
  }
  return "";
}

}  // namespace

Shell::Shell(const Workshop& workshop, Subject subject, Output output,
             const std::atomic<bool>& interrupted)
    : workshop_(workshop),
      subject_(std::move(subject)),
      output_(std::move(output)),
      interrupted_(interrupted),
      watch_(workshop.registry),
      pipeline_(NothingLoaded()),
      console_(workshop, interrupted) {}

Status Shell::Load() {
  if (subject_.targets.empty()) return {};
  watch_ = FileWatch(workshop_.registry);
  // The source can be code too.
  source_records_.clear();
  // Old code must not answer for new code that does not load.
  pipeline_ = NothingLoaded();
  HR_ASSIGN(Recipe recipe, workshop_.recipe_for(subject_));
  watch_.AddCodeOf(recipe);
  recipe.source_shape = Shape::kMessages;
  pipeline_ = BuildPipeline(recipe, workshop_.registry);
  HR_TRY(pipeline_);
  pipeline_->settings.threads = 1;
  KeepHostsWarm(*pipeline_, /*keeps_state=*/true);
  HR_ASSIGN(const Setting root, recipe.Resolve());
  const Setting* script = FirstScript(root);
  speaks_javascript_ = script != nullptr;
  if (script != nullptr) console_.Use(*script, EntryOf(*script, *pipeline_));

  std::vector<std::string> names;
  for (const auto& step : pipeline_->steps) {
    if (!step->version().empty()) names.push_back(step->name());
  }
  Say(fmt::format("loaded {}\n", Join(names.empty() ? subject_.targets : names, ", ")));
  return {};
}

void Shell::Reload(bool repeats) {
  const Status loaded = Load();
  Report(loaded);
  if (loaded.ok() && repeats && !last_records_.empty()) Report(Call(last_records_));
}

bool Shell::IsUnfinished(std::string_view entry) const {
  const std::string_view start = Trim(entry);
  if (start.starts_with('.') || (!speaks_javascript_ && !IsRecord(start) && start != "["))
    return false;
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < entry.size(); ++i) {
    const char c = entry[i];
    if (c == '\\') {
      ++i;
    } else if (quote != 0) {
      if (c == quote || (c == '\n' && quote != '`')) quote = 0;
    } else if (c == '"' || c == '\'' || c == '`') {
      quote = c;
    } else if (c == '{' || c == '[' || c == '(') {
      ++depth;
    } else if (c == '}' || c == ']' || c == ')') {
      --depth;
    }
  }
  return depth > 0 || quote == '`';
}

bool Shell::Enter(std::string_view entry) {
  entry = Trim(entry);
  if (entry == ".quit" || entry == ".exit" || ArgumentOf("quit", entry) ||
      ArgumentOf("exit", entry))
    return false;
  if (entry.empty()) return true;
  if (HasCodeChanged()) Reload(/*repeats=*/false);
  Report(Interpret(entry));
  return true;
}

Status Shell::Interpret(std::string_view entry) {
  if (!IsUtf8(entry)) return BadUsage("the line is not valid UTF-8");
  if (entry.starts_with('.')) {
    const size_t space = std::min(entry.find(' '), entry.size());
    return Obey(entry.substr(0, space), Trim(entry.substr(space)));
  }
  if (const auto file = ArgumentOf("load", entry)) return Obey(".load", *file);
  if (IsRecord(entry)) {
    HR_ASSIGN(std::vector<std::string> records, ParseRecords(entry));
    return Call(std::move(records));
  }
  if (!speaks_javascript_) return Call({std::string(entry)});
  if (!subject_.targets.empty()) HR_TRY(pipeline_);
  HR_ASSIGN(const std::string printed, console_.Evaluate(std::string(entry)));
  Say(printed);
  return {};
}

Status Shell::Obey(std::string_view command, std::string_view argument) {
  if (command == ".text") return Call({std::string(argument)});
  if (command == ".again")
    return last_records_.empty() ? BadUsage("there has been no record yet") : Call(last_records_);
  if (command == ".next") {
    const std::optional<uint64_t> count = argument.empty() ? 1 : ParseCount(argument);
    return count > 0 ? Next(*count) : BadUsage(".next takes a number of records");
  }
  if (command == ".load") {
    if (!argument.empty()) subject_.targets = {std::string(argument)};
    return Load();
  }
  if (command == ".property") {
    if (argument.find('=') == std::string_view::npos || argument.starts_with('='))
      return BadUsage(".property takes KEY=VALUE");
    subject_.properties.emplace_back(argument);
    return Load();
  }
  if (command != ".help")
    return BadUsage("there is no command `{}`", command).Hint("{}", Suggest(command, kCommands));
  Say(kHelp);
  return {};
}

Status Shell::Next(uint64_t count) {
  HR_TRY(pipeline_);
  count = std::min<uint64_t>(count, UINT32_MAX);
  if (next_record_ + count > source_records_.size()) {
    HR_ASSIGN(const Recipe recipe, workshop_.recipe_for(subject_));
    HR_ASSIGN(const Setting root, recipe.Resolve());
    if (const Setting* path = root.Find("source")->Find("path");
        path != nullptr && path->text == "-")
      return BadUsage("there is no source").Hint("start the shell with --from SOURCE");
    HR_ASSIGN(Pipeline reader, BuildPipeline(recipe, workshop_.registry));
    HR_ASSIGN(source_records_, SampleSource(std::move(reader), next_record_ + count + kReadAhead));
  }
  if (next_record_ >= source_records_.size()) return Failed("the source has no more records");
  const auto first = source_records_.begin() + next_record_;
  next_record_ = std::min(next_record_ + count, source_records_.size());
  std::vector<std::string> records(first, source_records_.begin() + next_record_);
  if (records.size() == 1) Say(fmt::format("in: {}\n", records.front()));
  return Call(std::move(records));
}

Status Shell::Call(std::vector<std::string> records) {
  last_records_ = std::move(records);
  HR_TRY(pipeline_);
  HR_ASSIGN(auto source, NewMemorySource(AsTyped(last_records_)));
  HR_ASSIGN(const Trial trial,
            Try(*pipeline_, {.source = std::move(source), .interrupted = &interrupted_}));
  for (const Outcome& outcome : trial.records)
    Show(outcome, trial.records.size() > 1 && (trial.is_traced || !outcome.errors.empty()));
  for (const Outcome& outcome : trial.derived) Show(outcome, /*shows_input=*/false);
  if (pipeline_->has_set_wide_step() && trial.derived.empty()) Say("no rows\n");
  return {};
}

void Shell::Show(const Outcome& outcome, bool shows_input) const {
  if (shows_input) Say(fmt::format("in: {}\n", outcome.Input()));
  const auto& sinks = pipeline_->sinks;
  for (const auto& [sink, text] : outcome.outputs)
    Say(fmt::format("{}{}\n", sinks.size() > 1 ? DisplayPath(sinks[sink]->id()) + ": " : "", text));
  for (const Error& error : outcome.errors) Say(fmt::format("failed: {}\n", Diagnose(error)));
  if (outcome.was_dropped()) Say("dropped\n");
}

void Shell::Say(std::string_view text) const { output_(ForPeople(text)); }

void Shell::Report(const Status& status) const {
  if (!status.ok()) Say(fmt::format("error: {}\n", Diagnose(status.error())));
}

}  // namespace headrace::authoring
