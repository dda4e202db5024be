#include <algorithm>

#include "authoring/cases/test_suite.h"
#include "authoring/display.h"
#include "core/secrets.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

constexpr size_t kProblemsShown = 20;

std::string Heading(std::string_view verdict, const CaseResult& result) {
  return fmt::format("{} {}:{}: {}\n", verdict, result.place.path, result.place.line, result.name);
}

std::string Details(const CaseResult& result) {
  std::string text;
  const size_t count = result.problems.size();
  for (size_t i = 0; i < std::min(count, kProblemsShown); ++i)
    text += Indent(result.problems[i], 2);
  if (count > kProblemsShown) text += fmt::format("  and {} more\n", count - kProblemsShown);
  return text;
}

/// For content or an attribute. Characters that XML cannot hold are spelt out or replaced.
std::string Xml(std::string_view text) {
  const auto valid = Json::parse(Dump(ForPeople(text))).get<std::string>();
  std::string xml;
  for (const char c : valid) {
    const bool is_markup = std::string_view("<>&\"\n\t").find(c) != std::string_view::npos;
    xml += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
    if (xml.ends_with("\uFFFE") || xml.ends_with("\uFFFF"))
      xml.replace(xml.size() - 3, 3, "\uFFFD");
  }
  return xml;
}

}  // namespace

std::string DescribeResults(const FileResult& file) {
  std::string text;
  for (const CaseResult& result : file.updated)
    text += Heading("UPDATED", result) + Details(result);
  const CaseResult* previous = nullptr;
  for (const CaseResult& result : file.cases) {
    if (result.passed()) continue;
    // Code that does not load fails every case alike.
    const bool repeats =
        previous != nullptr && !result.actual && previous->problems == result.problems;
    text += Heading("FAILED", result) + (repeats ? "" : Details(result));
    previous = &result;
  }
  return ForPeople(text);
}

Json CaseJson(const CaseResult& result) {
  Json problems = Json::array();
  for (const std::string& problem : result.problems) problems.push_back(MaskSecrets(problem));
  return {{"file", MaskSecrets(result.place.path)}, {"line", result.place.line},
          {"name", MaskSecrets(result.name)},       {"passed", result.passed()},
          {"problems", std::move(problems)},        {"seconds", result.seconds}};
}

std::string JUnitReport(const std::vector<FileResult>& files) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";
  for (const FileResult& file : files) {
    double seconds = 0;
    std::string cases;
    for (const CaseResult& result : file.cases) {
      seconds += result.seconds;
      cases += fmt::format(
          R"(    <testcase classname="{0}" name="{1}" file="{0}" line="{2}" time="{3:.4f}">)",
          Xml(file.path), Xml(result.name), result.place.line, result.seconds);
      if (!result.passed()) {
        const std::string& first = result.problems.front();
        cases += fmt::format(R"(<failure message="{}">{}</failure>)",
                             Xml(Split(MaskSecrets(first), '\n').front()),
                             Xml(Join(result.problems, "\n")));
      }
      cases += "</testcase>\n";
    }
    xml += fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" time=\"{:.4f}\">\n{}  "
        "</testsuite>\n",
        Xml(file.path), file.cases.size(),
        std::ranges::count(file.cases, false, &CaseResult::passed), seconds, cases);
  }
  return xml + "</testsuites>\n";
}

}  // namespace headrace::authoring
