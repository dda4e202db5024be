#include "authoring/cases/case_file.h"

#include <algorithm>
#include <array>
#include <set>

#include "authoring/cases/yaml_records.h"
#include "authoring/project_files.h"
#include "authoring/stub_sources.h"
#include "core/text.h"
#include "formats/input_stream.h"

namespace headrace::authoring {
namespace {

using YAML::Node;
using Keys = std::span<const std::string_view>;

constexpr auto kSharedKeys = std::to_array<std::string_view>(
    {"step", "pipeline", "properties", "set", "ignore", "ordered", "format"});
constexpr auto kFileKeys = std::to_array<std::string_view>({"cases"});
constexpr auto kCaseKeys = std::to_array<std::string_view>(
    {"name", "input", "raw", "file", "read", "layout", "output", "sinks", "error", "dropped"});

bool IsCaseFile(const fs::path& path) {
  return path.native().ends_with(".test.yaml") || path.native().ends_with(".test.yml");
}

class Parser {
 public:
  explicit Parser(CaseFile& file)
      : file_(file), name_(DisplayPath(file.path)), lines_(Split(file.text, '\n')) {}

  Status Parse() {
    std::vector<Node> documents = YAML::LoadAll(file_.text);
    const auto filled = std::ranges::count_if(documents, [](const Node& n) { return !n.IsNull(); });
    if (filled != 1 || !documents.front().IsMap()) {
      return BadUsage("a test file is one map, with `step` or `pipeline`, and `cases`").At({name_});
    }
    const Node& root = documents.front();
    file_.defaults.subject.folder = file_.path.parent_path();
    HR_ASSIGN(const std::vector<Entry> entries, Entries(root, kFileKeys, lines_.size()));
    for (const Entry& entry : entries) HR_TRY(ReadShared(entry, file_.defaults));
    const auto list = std::ranges::find(entries, "cases", &Entry::key);
    if (list == entries.end()) return {};
    file_.list_lines = list->lines;
    if (list->value.IsMap() || list->value.IsScalar())
      return BadUsage("`cases` must be a list").At(list->place).Hint("start each case with `- `");
    const std::vector<Node> cases = Items(list->value);
    for (size_t i = 0; i < cases.size(); ++i)
      HR_TRY(ReadCase(cases[i], i + 1 < cases.size() ? cases[i + 1].Mark().line : list->lines.end));
    return {};
  }

  Place At(const YAML::Mark& mark) const { return PlaceOf(mark, name_); }

 private:
  struct Entry {
    std::string key;
    Node value;
    Place place;
    LineSpan lines;
    size_t offset;
  };

  /// `end` is the line at which whatever follows the map starts.
  Result<std::vector<Entry>> Entries(const Node& map, Keys own_keys, size_t end) const {
    std::vector<std::string_view> known(own_keys.begin(), own_keys.end());
    known.insert(known.end(), kSharedKeys.begin(), kSharedKeys.end());
    std::vector<Entry> entries;
    for (const auto& member : map) {
      const std::string& key = member.first.Scalar();
      const YAML::Mark mark = member.first.Mark();
      if (std::ranges::count(known, key) == 0)
        return BadUsage("unknown key `{}`", key).At(At(mark)).Hint("{}", Suggest(key, known));
      if (std::ranges::count(entries, key, &Entry::key) > 0)
        return BadUsage("`{}` is set twice", key).At(At(mark));
      if (!entries.empty()) entries.back().lines.end = mark.line;
      entries.push_back({key,
                         member.second,
                         At(mark),
                         {static_cast<size_t>(mark.line), end},
                         static_cast<size_t>(mark.pos)});
    }
    for (Entry& entry : entries) {
      LineSpan& span = entry.lines;
      while (span.end > span.begin + 1 && IsFiller(lines_[span.end - 1], entry.place.column))
        --span.end;
    }
    return entries;
  }

  /// Whether the line is no part of the value of a key in this column.
  static bool IsFiller(std::string_view line, int column) {
    const std::string_view content = Trim(line);
    return content.empty() || ((content.starts_with('#') || content == "-" || content == "...") &&
                               content.data() - line.data() < column);
  }

  static Result<std::string> Text(const Entry& entry, const Node& node) {
    if (node.IsScalar()) return node.Scalar();
    return BadUsage("`{}` takes text", entry.key)
        .At(entry.place)
        .Hint("quote text that starts with {{ or [, or holds `: `");
  }

  static Status AddTexts(const Entry& entry, std::vector<std::string>& texts) {
    for (const Node& item : Items(entry.value)) {
      HR_ASSIGN(texts.emplace_back(), Text(entry, item));
    }
    return {};
  }

  static Status AddPairs(const Entry& entry, std::vector<std::string>& pairs) {
    if (!entry.value.IsMap())
      return BadUsage("`{}` must be a map", entry.key)
          .At(entry.place)
          .Hint("such as {{name: value}}");
    for (const auto& member : entry.value) {
      HR_ASSIGN(const std::string value, Text(entry, member.second));
      pairs.push_back(member.first.Scalar() + "=" + value);
    }
    return {};
  }

  static Result<uint64_t> Number(const Entry& entry) {
    if (const std::optional<uint64_t> count = ParseCount(entry.value.Scalar())) return *count;
    return BadUsage("`{}` takes a number of records", entry.key).At(entry.place);
  }

  Result<std::vector<std::string>> RecordsOf(const Node& node) const {
    std::vector<std::string> records;
    for (const Node& item : Items(node)) {
      HR_ASSIGN(records.emplace_back(), RecordFromYaml(item, name_, file_.text));
    }
    return records;
  }

  static Status ReadShared(const Entry& entry, TestCase& test) {
    if (entry.key == "step" || entry.key == "pipeline") {
      test.subject.targets.clear();
      return AddTexts(entry, test.subject.targets);
    }
    if (entry.key == "properties") return AddPairs(entry, test.subject.properties);
    if (entry.key == "set") return AddPairs(entry, test.subject.sets);
    if (entry.key == "ignore") return AddTexts(entry, test.ignored);
    if (entry.key == "format") {
      HR_ASSIGN(test.format, Text(entry, entry.value));
    } else if (entry.key == "ordered") {
      const std::string value = Lowercase(entry.value.Scalar());
      if (value != "true" && value != "false")
        return BadUsage("`ordered` is true or false").At(entry.place);
      test.is_ordered = value == "true";
    }
    return {};
  }

  Status ReadInput(const Entry& entry, const Node& layout, TestCase& test) const {
    if (entry.key == "raw") {
      HR_ASSIGN(test.raw, Text(entry, entry.value));
    } else if (entry.key == "file") {
      HR_ASSIGN(const std::string path, Text(entry, entry.value));
      test.file = test.subject.folder / path;
    } else if (entry.key == "read") {
      HR_ASSIGN(test.read, Number(entry));
    } else {
      if (entry.value.IsNull()) return BadUsage("`input` is empty").At(entry.place);
      HR_ASSIGN(const std::vector<std::string> texts, RecordsOf(entry.value));
      test.records = AsTyped(texts);
      for (StoredRecord& record : *test.records) {
        if (layout) record.layout = layout.Scalar();
      }
    }
    return {};
  }

  Status ReadExpectation(const Entry& entry, TestCase& test) const {
    Fate& fate = test.expected ? *test.expected : test.expected.emplace();
    test.expectation_lines.push_back(entry.lines);
    test.expectation_offsets.push_back(entry.offset);
    if (entry.key == "error") {
      HR_TRY(AddTexts(entry, fate.errors));
      if (fate.errors.empty() || std::ranges::count(fate.errors, "") > 0)
        return BadUsage("`error` needs a part of the message").At(entry.place);
    } else if (entry.key == "dropped") {
      if (Lowercase(entry.value.Scalar()) == "true" && test.records) {
        fate.dropped = test.records->size();
        return {};
      }
      HR_ASSIGN(fate.dropped, Number(entry));
    } else if (entry.key == "output") {
      HR_ASSIGN(fate.outputs[""], RecordsOf(entry.value));
    } else if (!entry.value.IsMap()) {
      return BadUsage("`sinks` maps each sink's path to its records").At(entry.place);
    } else {
      for (const auto& sink : entry.value) {
        HR_ASSIGN(fate.outputs[sink.first.Scalar()], RecordsOf(sink.second));
      }
    }
    return {};
  }

  Status ReadCase(const Node& map, size_t end) {
    TestCase test = file_.defaults;
    test.place = At(map.Mark());
    test.offset = map.Mark().pos;
    test.name = fmt::format("case {}", file_.cases.size() + 1);
    if (!map.IsMap())
      return BadUsage("a case is a map").At(test.place).Hint("give it `input` and `output`");
    HR_ASSIGN(const std::vector<Entry> entries, Entries(map, kCaseKeys, end));
    const auto among = [&](const std::set<std::string>& keys) {
      std::vector<Entry> found;
      std::ranges::copy_if(entries, std::back_inserter(found),
                           [&](const Entry& entry) { return keys.contains(entry.key); });
      return found;
    };
    for (const Entry& entry : entries) HR_TRY(ReadShared(entry, test));
    for (const Entry& entry : among({"name"})) {
      HR_ASSIGN(test.name, Text(entry, entry.value));
    }
    const std::vector<Entry> inputs = among({"input", "raw", "file", "read"});
    if (inputs.size() != 1)
      return BadUsage("a case needs one of `input`, `raw`, `file` and `read`").At(test.place);
    HR_TRY(ReadInput(inputs.front(), map["layout"], test));
    for (const Entry& entry : among({"output", "sinks", "error", "dropped"}))
      HR_TRY(ReadExpectation(entry, test));
    if (test.subject.targets.empty()) {
      return BadUsage("the case has nothing to test")
          .At(test.place)
          .Hint("put `step: FILE` or `pipeline: FILE` at the top");
    }
    if (map.Style() == YAML::EmitterStyle::Block) {
      test.lines = {entries.front().lines.begin, entries.back().lines.end};
      test.place = entries.front().place;
    }
    file_.cases.push_back(std::move(test));
    return {};
  }

  CaseFile& file_;
  std::string name_;
  std::vector<std::string_view> lines_;
};

}  // namespace

Result<CaseFile> ParseCaseFile(const fs::path& path, std::string text) {
  CaseFile file{path, std::move(text)};
  Parser parser(file);
  try {
    HR_TRY(parser.Parse());
  } catch (const YAML::Exception& exception) {
    return BadUsage("not valid YAML: {}", exception.msg)
        .At(parser.At(exception.mark))
        .Hint("indent with spaces, and put text in single quotes if it holds \\, # or `: `");
  }
  return file;
}

Result<CaseFile> ReadCaseFile(const fs::path& path) {
  Result<std::string> text = ReadText(path);
  if (!text.ok()) return BadUsage("{}", text.error().message);
  return ParseCaseFile(path, std::move(*text));
}

fs::path CaseFileFor(const fs::path& path) {
  if (IsCaseFile(path)) return path;
  const std::string name = path.filename();
  return path.parent_path() /
         fs::path(name.substr(0, name.find(':'))).replace_extension(".test.yaml");
}

Result<std::vector<fs::path>> FindCaseFiles(const std::vector<std::string>& paths) {
  std::set<fs::path> found;
  for (const std::string& given : paths) {
    const fs::path path = fs::absolute(given).lexically_normal();
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      found.insert(CaseFileFor(path));
      continue;
    }
    for (const fs::path& file : ProjectFiles(path, SIZE_MAX)) {
      if (IsCaseFile(file)) found.insert(file);
    }
  }
  if (found.empty()) {
    return BadUsage("there is no *.test.yaml in {}", Join(paths, ", "))
        .Hint("`headrace test CODE --record 3 --from SOURCE` starts one");
  }
  return std::vector(found.begin(), found.end());
}

}  // namespace headrace::authoring
