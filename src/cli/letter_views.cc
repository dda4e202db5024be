#include "cli/letter_views.h"

#include "cli/report.h"
#include "core/text.h"
#include "formats/utf8.h"

namespace headrace {
namespace {

std::vector<std::string> SinkNames(const DeadLetter& letter) {
  std::vector<std::string> names;
  names.reserve(letter.sinks.size());
  for (const std::string& sink : letter.sinks) names.push_back(DisplayPath(sink));
  return names;
}

}  // namespace

std::string LetterRow(const DeadLetter& letter) {
  Error brief{.message = letter.error.message.substr(0, letter.error.message.find('\n')),
              .place = letter.error.place};
  return Printable(fmt::format("{:>6}  {}  {}  {}\n", letter.id, DescribeOrigin(letter),
                               DescribeStage(letter), brief.ToString()));
}

std::string LetterDetails(const DeadLetter& letter, const std::string& pipeline) {
  std::string text;
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) text += fmt::format("{:<14}{}\n", fmt::format("{}:", label), value);
  };
  add("id", std::to_string(letter.id));
  add("pipeline", DisplayPath(pipeline));
  add("origin", DescribeOrigin(letter));
  add("output index", letter.output);
  add("step", DescribeStage(letter));
  add("code version", letter.code_version);
  add("missing from", Join(SinkNames(letter), ", "));
  add("attempts", std::to_string(letter.attempts));
  add("last failed", letter.failed_at);
  add("error", letter.error.ToString());
  if (letter.overflow_bytes > 0)
    add("original", fmt::format("{}; `export` writes them", Count(letter.overflow_bytes, "byte")));
  add("original", IsUtf8(letter.original.text) ? letter.original.text
                                               : "(base64) " + Base64(letter.original.text));
  add("as it failed", letter.input ? letter.input->text : "");
  return Printable(text);
}

Json LetterJson(const DeadLetter& letter, const std::string& pipeline) {
  const Error& error = letter.error;
  Json json{
      {"id", letter.id},
      {"pipeline", pipeline},
      {"origin",
       {{"path", letter.split_name},
        {"line", letter.origin.line},
        {"record", letter.origin.record}}},
      {"output_index", letter.output},
      {"step", DescribeStage(letter)},
      {"code_version", letter.code_version},
      {"sinks", letter.sinks},
      {"attempts", letter.attempts},
      {"failed_at", letter.failed_at},
      {"error", error.message},
      {"original_bytes", letter.overflow_bytes + letter.original.text.size()},
  };
  if (!error.place.path.empty())
    json.update(
        {{"file", error.place.path}, {"line", error.place.line}, {"column", error.place.column}});
  if (!error.stack.empty()) json["stack"] = error.stack;
  if (!error.hint.empty()) json["hint"] = error.hint;
  if (letter.input) json["input"] = letter.input->text;
  if (!IsUtf8(letter.original.text)) {
    json["original_base64"] = Base64(letter.original.text);
  } else if (letter.overflow_bytes == 0) {
    json["original"] = letter.original.text;
  }
  return json;
}

}  // namespace headrace
