#include "authoring/cases/case_editor.h"

#include <algorithm>
#include <ranges>

#include "authoring/cases/yaml_records.h"
#include "authoring/project_files.h"
#include "core/secrets.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

using Lines = std::vector<std::string>;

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
    Result<CaseFile> edited = ParseCaseFile(file_.path, Join(lines_, "\n"));
    if (edited.ok() && edited->cases.size() == cases) return edited;
    return Failed("cannot edit {} without breaking it", DisplayPath(file_.path))
        .Hint("write each case's keys on lines of their own, and keep anchors out of expectations");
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

Lines LinesOf(const Fate& fate, size_t indent) {
  Lines lines;
  const bool has_other = !fate.errors.empty() || fate.dropped.value_or(0) > 0;
  if (!fate.outputs.contains("")) lines.push_back(std::string(indent, ' ') + "sinks:");
  for (const auto& [sink, records] : fate.outputs) {
    if (!sink.empty()) {
      AddKey(TextToYaml(sink), Spelt(records, RecordToYaml), indent + 2, lines);
    } else if (!records.empty() || !has_other) {
      AddKey("output", Spelt(records, RecordToYaml), indent, lines);
    }
  }
  if (!fate.errors.empty()) AddKey("error", Spelt(fate.errors, TextToYaml), indent, lines);
  if (fate.dropped.value_or(0) > 0)
    AddKey("dropped", {std::to_string(*fate.dropped)}, indent, lines);
  return lines;
}

Error InBraces(const TestCase& test) {
  return BadUsage("a case in braces cannot be edited")
      .At(test.place)
      .Hint("write its keys on lines of their own");
}

}  // namespace

Result<CaseFile> WithExpectations(const CaseFile& file, const std::map<size_t, Fate>& fates) {
  Editor editor(file);
  for (const auto& [index, fate] : std::views::reverse(fates)) {
    const TestCase& test = file.cases[index];
    if (!test.lines) return InBraces(test);
    const size_t indent = test.place.column - 1;
    Lines lines = LinesOf(fate, indent);
    const std::vector<LineSpan>& old = test.expectation_lines;
    if (old.empty()) {
      editor.Replace({test.lines->end, test.lines->end}, std::move(lines));
      continue;
    }
    for (size_t i = old.size() - 1; i > 0; --i) editor.Replace(old[i], {});
    // The line may start with the case's dash.
    lines.front().replace(0, indent, editor.line(old.front().begin).substr(0, indent));
    editor.Replace(old.front(), std::move(lines));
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
    if (line == span.begin) return InBraces(last);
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
