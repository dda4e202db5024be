#include "authoring/cases/case_editor.h"

#include <algorithm>
#include <ranges>

#include "authoring/cases/yaml_braces.h"
#include "authoring/cases/yaml_records.h"
#include "authoring/project_files.h"
#include "core/secrets.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

using Lines = std::vector<std::string>;

Result<CaseFile> Reparse(const fs::path& path, std::string text, size_t cases) {
  Result<CaseFile> edited = ParseCaseFile(path, std::move(text));
  if (edited.ok() && edited->cases.size() == cases) return edited;
  return Failed("cannot edit {} without breaking it", DisplayPath(path))
      .Hint("write each case's keys on lines of their own, and keep anchors out of expectations");
}

class Editor {
 public:
  explicit Editor(const CaseFile& file) : file_(file) {
    for (const std::string_view line : Split(file.text, '\n')) lines_.emplace_back(line);
    if (lines_.front().ends_with('\r')) line_end_ = "\r";
    if (!lines_.back().empty()) {
      lines_.back() += line_end_;
      lines_.emplace_back();
    }
  }

  const std::string& line(size_t index) const { return lines_[index]; }
  size_t end() const { return lines_.size() - 1; }

  /// Edits go from the foot of the file upwards, so that none moves the lines of another.
  void Replace(LineSpan span, Lines lines) {
    for (std::string& line : lines) line += line_end_;
    const auto at = lines_.erase(lines_.begin() + span.begin, lines_.begin() + span.end);
    lines_.insert(at, lines.begin(), lines.end());
  }

  Result<CaseFile> Finish(size_t cases) const {
    return Reparse(file_.path, Join(lines_, "\n"), cases);
  }

 private:
  const CaseFile& file_;
  Lines lines_;
  std::string line_end_;
};

/// One value follows its key, and several make a list.
void AddKey(std::string_view key, const Lines& values, size_t indent, Lines& lines) {
  const std::string margin(indent, ' ');
  if (values.size() <= 1) {
    lines.push_back(fmt::format("{}{}: {}", margin, key, values.empty() ? "[]" : values.front()));
    return;
  }
  lines.push_back(fmt::format("{}{}:", margin, key));
  for (const std::string& value : values) lines.push_back(fmt::format("{}  - {}", margin, value));
}

Lines Spelt(const std::vector<std::string>& texts, std::string (*spell)(std::string_view)) {
  Lines spelt;
  for (const std::string& text : texts) spelt.push_back(spell(text));
  return spelt;
}

struct Key {
  std::string name;
  Lines values;
};

/// What a case says of its fate: the keys under `sinks`, and the others.
struct Statement {
  std::vector<Key> sinks;
  std::vector<Key> keys;
};

Statement StatementOf(const Fate& fate) {
  Statement statement;
  auto& [sinks, keys] = statement;
  const bool has_other = !fate.errors.empty() || fate.dropped.value_or(0) > 0;
  for (const auto& [sink, records] : fate.outputs) {
    if (!sink.empty()) {
      sinks.push_back({TextToYaml(sink), Spelt(records, RecordToYaml)});
    } else if (!records.empty() || !has_other) {
      keys.push_back({"output", Spelt(records, RecordToYaml)});
    }
  }
  if (!fate.errors.empty()) keys.push_back({"error", Spelt(fate.errors, TextToYaml)});
  if (fate.dropped.value_or(0) > 0) keys.push_back({"dropped", {std::to_string(*fate.dropped)}});
  return statement;
}

Lines LinesOf(const Fate& fate, size_t indent) {
  const auto [sinks, keys] = StatementOf(fate);
  Lines lines;
  if (!sinks.empty()) lines.push_back(std::string(indent, ' ') + "sinks:");
  for (const auto& [name, values] : sinks) AddKey(name, values, indent + 2, lines);
  for (const auto& [name, values] : keys) AddKey(name, values, indent, lines);
  return lines;
}

std::string OnOneLine(const std::vector<Key>& keys) {
  Lines members;
  for (const auto& [name, values] : keys) {
    members.push_back(name + ": " +
                      (values.size() == 1 ? values.front() : "[" + Join(values, ", ") + "]"));
  }
  return Join(members, ", ");
}

void EditInBraces(const TestCase& test, const Fate& fate, std::string& text) {
  auto [sinks, keys] = StatementOf(fate);
  if (!sinks.empty()) keys.insert(keys.begin(), {"sinks", {"{" + OnOneLine(sinks) + "}"}});
  const std::vector<ByteSpan> members = MembersInBraces(text, test.offset);
  const std::vector<size_t>& old = test.expectation_offsets;
  if (old.empty() && !members.empty()) text.insert(members.back().end, ", " + OnOneLine(keys));
  for (size_t i = members.size(); i-- > 0;) {
    const auto [begin, end] = members[i];
    if (std::ranges::count(old, begin) == 0) continue;
    if (begin == old.front()) {
      text.replace(begin, end - begin, OnOneLine(keys));
    } else {
      text.erase(members[i - 1].end, end - members[i - 1].end);
    }
  }
}

void EditOnLines(const TestCase& test, LineSpan whole, const Fate& fate, Editor& editor) {
  const size_t indent = test.place.column - 1;
  Lines lines = LinesOf(fate, indent);
  const std::vector<LineSpan>& old = test.expectation_lines;
  if (old.empty()) {
    editor.Replace({whole.end, whole.end}, std::move(lines));
    return;
  }
  for (size_t i = old.size() - 1; i > 0; --i) editor.Replace(old[i], {});
  // The line may start with the case's dash.
  lines.front().replace(0, indent, editor.line(old.front().begin).substr(0, indent));
  editor.Replace(old.front(), std::move(lines));
}

}  // namespace

Result<CaseFile> WithExpectations(const CaseFile& file, const std::map<size_t, Fate>& fates) {
  std::string text = file.text;
  for (const auto& [index, fate] : std::views::reverse(fates)) {
    if (!file.cases[index].lines) EditInBraces(file.cases[index], fate, text);
  }
  HR_ASSIGN(const CaseFile partly, Reparse(file.path, std::move(text), file.cases.size()));
  Editor editor(partly);
  for (const auto& [index, fate] : std::views::reverse(fates)) {
    const TestCase& test = partly.cases[index];
    if (test.lines) EditOnLines(test, *test.lines, fate, editor);
  }
  return editor.Finish(file.cases.size());
}

Result<CaseFile> WithCases(const CaseFile& file, const std::vector<NewCase>& cases) {
  Editor editor(file);
  LineSpan span = file.list_lines.value_or(LineSpan{editor.end(), editor.end()});
  Lines lines{"cases:"};
  size_t dash = 2;
  if (!file.cases.empty()) {
    const TestCase& last = file.cases.back();
    size_t line = last.place.line - 1;
    while (line > span.begin && !Trim(editor.line(line)).starts_with('-')) --line;
    if (line == span.begin) {
      return BadUsage("cases cannot be added to a list in brackets")
          .At(last.place)
          .Hint("start each case on a line of its own, with `- `");
    }
    dash = editor.line(line).find('-');
    span.begin = span.end;
    lines.clear();
  }
  for (const auto& [name, input] : cases) {
    lines.push_back(fmt::format("{:{}}- name: {}", "", dash, TextToYaml(MaskSecrets(name))));
    Lines records;
    for (const StoredRecord& record : input)
      records.push_back(RecordToYaml(MaskSecrets(record.text)));
    AddKey("input", records, dash + 2, lines);
    const std::string& layout = input.front().layout;
    if (!layout.empty() && layout != kJsonLayout && layout != kLinesLayout)
      AddKey("layout", {TextToYaml(layout)}, dash + 2, lines);
  }
  editor.Replace(span, std::move(lines));
  return editor.Finish(file.cases.size() + cases.size());
}

Status Save(const CaseFile& file) {
  const fs::path path = Canonical(file.path);
  const fs::path draft = path.parent_path() / ("." + UniqueId());
  std::error_code failure;
  const fs::file_status present = fs::status(path, failure);
  Status saved = WriteFile(draft, file.text);
  if (saved.ok() && fs::exists(present)) fs::permissions(draft, present.permissions(), failure);
  if (saved.ok() && rename(draft.c_str(), path.c_str()) != 0)
    saved = SystemError("write", DisplayPath(path));
  if (!saved.ok()) fs::remove(draft, failure);
  return saved;
}

}  // namespace headrace::authoring
