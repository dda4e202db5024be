#include "core/options.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <ranges>

#include "core/secrets.h"
#include "core/text.h"

namespace headrace {
namespace {

using Form = Setting::Form;

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto kSizeUnits = std::to_array<Unit>({
    {"", 1},
    {"b", 1},
    {"kb", 1e3},
    {"mb", 1e6},
    {"gb", 1e9},
    {"kib", 1 << 10},
    {"mib", 1 << 20},
    {"gib", 1 << 30},
});
constexpr auto kDurationUnits =
    std::to_array<Unit>({{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}, {"d", 864e5}});

std::optional<uint64_t> ParseQuantity(std::string_view text, std::span<const Unit> units) {
  double amount = 0;
  const auto [rest, failure] = std::from_chars(text.begin(), text.end(), amount);
  const auto unit = std::ranges::find(units, Lowercase(Trim({rest, text.end()})), &Unit::name);
  if (failure != std::errc() || unit == units.end()) return std::nullopt;
  amount = std::round(amount * unit->factor);
  if (amount >= 1 && amount < 1e18) return static_cast<uint64_t>(amount);
  return std::nullopt;
}

/// The option's numeric value (0 if it has none), or nothing if `setting` does not suit it.
std::optional<uint64_t> ParseValue(const Option& option, const Setting& setting) {
  const auto if_valid = [](bool valid, uint64_t number = 0) {
    return valid ? std::optional(number) : std::nullopt;
  };
  if (option.type == OptionType::kNested) return 0;
  if (option.type == OptionType::kTextMap || option.type == OptionType::kSecretMap) {
    return if_valid(setting.form == Form::kMap &&
                    std::ranges::all_of(setting.children, [](const Setting& child) {
                      return child.form == Form::kText || child.form == Form::kNull;
                    }));
  }
  if (option.type == OptionType::kTextList && setting.form == Form::kList) {
    return if_valid(std::ranges::count(setting.children, Form::kText, &Setting::form) ==
                    std::ssize(setting.children));
  }
  if (setting.form != Form::kText) return std::nullopt;
  const std::string& text = setting.text;
  switch (option.type) {
    case OptionType::kChoice:
      return if_valid(std::ranges::count(Split(option.choices, '|'), text) > 0);
    case OptionType::kBoolean:
      return if_valid(text == "true" || text == "false", text == "true");
    case OptionType::kCount:
    case OptionType::kPositive: {
      const std::optional<uint64_t> number = ParseCount(text);
      return number == 0 && option.type == OptionType::kPositive ? std::nullopt : number;
    }
    case OptionType::kSize:
      return ParseQuantity(text, kSizeUnits);
    case OptionType::kDuration:
      return ParseQuantity(text, kDurationUnits);
    default:
      return if_valid(!text.empty());
  }
}

/// Puts a file's content in place of `file:PATH`, and has the secret masked from now on.
Status ResolveSecret(Setting& setting) {
  for (Setting& child : setting.children) HR_TRY(ResolveSecret(child));
  std::string& text = setting.text;
  if (IsSecretReference(text)) {
    const fs::path path = setting.base / text.substr(text.find(':') + 1);
    const Result<std::string> content = ReadFile(path);
    if (!content.ok()) return BadUsage("{}", content.error().message).At(setting.place);
    text = *content;
    if (text.ends_with('\n')) text.resize(text.size() - (text.ends_with("\r\n") ? 2 : 1));
    if (text.empty()) {
      return BadUsage("the secret in {} is empty", DisplayPath(path)).At(setting.place);
    }
  }
  RegisterSecret(text);
  return {};
}

}  // namespace

std::string DescribeValues(const Option& option) {
  switch (option.type) {
    case OptionType::kText:
      return "text";
    case OptionType::kPath:
      return "a path";
    case OptionType::kChoice:
      return "one of " + Join(Split(option.choices, '|'), ", ");
    case OptionType::kBoolean:
      return "true or false";
    case OptionType::kCount:
      return "a whole number";
    case OptionType::kPositive:
      return "a whole number from 1";
    case OptionType::kSize:
      return "a size such as 64MiB";
    case OptionType::kDuration:
      return "a time such as 500ms, 10s or 2m";
    case OptionType::kTextMap:
      return "a map of names to text";
    case OptionType::kSecretMap:
      return "a map of names to secrets";
    case OptionType::kTextList:
      return "a list";
    case OptionType::kSecret:
      return "a secret";
    case OptionType::kNested:
      break;
  }
  return "settings";
}

Result<Options> Options::Parse(OptionTable table, const Setting& settings, std::string_view owner) {
  if (settings.form != Form::kMap) {
    return BadUsage("{} must be a map of options", owner).At(settings.place);
  }
  std::vector<std::string_view> names;
  for (const Option& option : table) names.push_back(option.name);
  for (const Setting& child : settings.children) {
    if (std::ranges::count(names, child.key) == 0) {
      return BadUsage("{} has no option `{}`", owner, child.key)
          .At(child.place)
          .Hint("{}", Suggest(child.key, names));
    }
  }

  Options options;
  for (const Option& option : table) {
    const Setting* given = settings.Find(option.name);
    if (given == nullptr && option.required) {
      return BadUsage("{} needs the option `{}`", owner, option.name)
          .At(settings.place)
          .Hint("{}", option.help);
    }
    Value& value = options.values_[option.name];
    value.given = given != nullptr;
    value.setting = value.given ? *given
                                : Setting{.form = Form::kText,
                                          .text = std::string(option.default_value),
                                          .place = settings.place,
                                          .base = settings.base};
    if (!value.given && option.default_value.empty()) continue;
    // In lower case a misplaced secret would not be masked.
    const std::string written = value.setting.text;
    if (option.type == OptionType::kChoice || option.type == OptionType::kBoolean) {
      value.setting.text = Lowercase(value.setting.text);
    }
    const bool is_secret =
        option.type == OptionType::kSecret || option.type == OptionType::kSecretMap;
    if (is_secret) HR_TRY(ResolveSecret(value.setting));
    const std::optional<uint64_t> number = ParseValue(option, value.setting);
    if (!number) {
      const bool is_text = value.setting.form == Form::kText && !is_secret;
      return BadUsage("`{}` of {} must be {}{}", option.name, owner, DescribeValues(option),
                      is_text ? ", not `" + written + "`" : "")
          .At(value.setting.place)
          .Hint("{}", option.help);
    }
    value.number = *number;
  }
  return options;
}

std::vector<std::string> Options::TextList(std::string_view name) const {
  const Setting& setting = Get(name).setting;
  std::vector<std::string> items;
  items.reserve(setting.children.size());
  for (const Setting& child : setting.children) items.push_back(child.text);
  for (const std::string_view item : Split(setting.text, ',')) items.emplace_back(Trim(item));
  return items;
}

std::map<std::string, std::string> Options::TextMap(std::string_view name) const {
  std::map<std::string, std::string> map;
  for (const Setting& child : Get(name).setting.children) map[child.key] = child.text;
  return map;
}

}  // namespace headrace
