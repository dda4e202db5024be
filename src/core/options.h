#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/file.h"
#include "core/setting.h"

namespace headrace {

enum class OptionType : uint8_t {
  kText,
  kPath,
  /// Text that no log, error or stored state may show. `file:PATH` stands for that file's content.
  kSecret,
  kChoice,
  kBoolean,
  kCount,     ///< A whole number from 0.
  kPositive,  ///< A whole number from 1.
  kSize,      ///< "64MiB"
  kDuration,  ///< "500ms"
  kTextMap,
  kSecretMap,  ///< Names, each with a kSecret.
  kTextList,   ///< A list, or one text with commas between the items.
  kNested,     ///< Checked by whoever reads it.
};

/// One row of a component's option table, which drives validation, help and the reference.
struct Option {
  std::string_view name;
  OptionType type;
  std::string_view help;
  std::string_view default_value{};
  /// For kChoice, separated by `|`.
  std::string_view choices{};
  bool required = false;
};

using OptionTable = std::span<const Option>;

template <size_t kFirst, size_t kSecond>
constexpr auto JoinOptions(const std::array<Option, kFirst>& first,
                           const std::array<Option, kSecond>& second) {
  std::array<Option, kFirst + kSecond> all{};
  std::ranges::copy(second, std::ranges::copy(first, all.begin()).out);
  return all;
}

/// `table` with another default, and help to match, for the option of that name.
template <size_t kSize>
constexpr auto WithDefault(std::array<Option, kSize> table, std::string_view name,
                           std::string_view value, std::string_view help = {}) {
  Option& option = *std::ranges::find(table, name, &Option::name);
  option.default_value = value;
  if (!help.empty()) option.help = help;
  return table;
}

/// How the reference and errors describe an option's values.
std::string DescribeValues(const Option& option);

/// A component's settings, checked against its table. Getters take names from that table.
class Options {
 public:
  /// `owner` is the component as errors should call it, such as "the file sink".
  static Result<Options> Parse(OptionTable table, const Setting& settings, std::string_view owner);

  /// Whether the user gave it.
  bool Has(std::string_view name) const { return Get(name).given; }
  const std::string& Text(std::string_view name) const { return Get(name).setting.text; }
  /// Absolute, but otherwise as written.
  fs::path Path(std::string_view name) const { return Get(name).setting.base / Text(name); }
  bool Boolean(std::string_view name) const { return Get(name).number != 0; }
  /// A count, or a size in bytes.
  uint64_t Number(std::string_view name) const { return Get(name).number; }
  std::chrono::milliseconds Duration(std::string_view name) const {
    return std::chrono::milliseconds(Get(name).number);
  }
  std::map<std::string, std::string> TextMap(std::string_view name) const;
  std::vector<std::string> TextList(std::string_view name) const;
  const Setting& Nested(std::string_view name) const { return Get(name).setting; }
  /// Where the option was written or, failing that, its component.
  const Place& PlaceOf(std::string_view name) const { return Get(name).setting.place; }

 private:
  struct Value {
    Setting setting;
    uint64_t number = 0;
    bool given = false;
  };

  const Value& Get(std::string_view name) const { return values_.at(name); }

  std::map<std::string_view, Value> values_;
};

}  // namespace headrace
