#include "authoring/scaffold.h"

#include <algorithm>
#include <array>
#include <map>

#include "authoring/project_files.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

struct Language {
  std::string_view name;
  std::string_view extension;
  std::string_view step_type;
  /// For a compiled language: the command, and the path of what it makes.
  std::string_view build{};
  std::string_view product{};
};

constexpr auto kLanguages = std::to_array<Language>({
    {"javascript", ".js", "javascript"},
    {"typescript", ".ts", "javascript"},
    {"python", ".py", "python"},
    {"sql", ".sql", "sql"},
    {"cpp", ".cc", "cpp", "cmake -B build && cmake --build build", "build/libstep.so"},
});
constexpr auto kStages = std::to_array<std::string_view>({"transform", "ingest", "parse", "after"});
constexpr auto kPatterns =
    std::to_array<std::string_view>({"enrich", "reshape", "redact", "route", "filter"});

Status RequireOneOf(std::string_view what, std::string_view given,
                    std::span<const std::string_view> known) {
  if (std::ranges::count(known, given) > 0) return {};
  return BadUsage("there is no {} `{}`", what, given).Hint("{}", Suggest(given, known));
}

/// `code` is the path of the scaffold's code, but for its extension.
Result<Language> ChooseLanguage(const ScaffoldChoice& choice, const std::string& code) {
  const std::string wanted = choice.language == "c++" ? "cpp" : choice.language;
  std::vector<std::string_view> known;
  std::vector<std::string_view> possible;
  for (const Language& language : kLanguages) {
    known.push_back(language.name);
    if (!fs::exists(code + std::string(language.extension))) continue;
    if (wanted.empty() || wanted == language.name || "." + wanted == language.extension)
      return language;
    possible.push_back(language.name);
  }
  if (possible.empty()) return Failed("the scaffolds are not installed: there is no {}.*", code);
  HR_TRY(RequireOneOf("language", wanted, known));
  return BadUsage("the {} stage cannot be written in {}", choice.stage, wanted)
      .Hint("use {}", Join(possible, " or "));
}

std::string Fill(std::string text, const std::map<std::string, std::string>& blanks) {
  for (const auto& [blank, value] : blanks) {
    for (size_t at = 0; (at = text.find(blank, at)) != std::string::npos; at += value.size())
      text.replace(at, blank.size(), value);
  }
  return text;
}

/// One that needs no quotes in YAML.
std::string NameFor(const fs::path& folder) {
  std::string name = Lowercase(Canonical(folder).filename().native());
  std::ranges::replace_if(name, [](char c) { return !IsDigit(c) && (c < 'a' || c > 'z'); }, '-');
  name.erase(0, name.find_first_not_of('-'));
  return name.empty() ? "pipeline" : name;
}

/// The files to copy, by their new names. A later folder's replace an earlier one's.
std::map<std::string, fs::path> Gather(const std::vector<fs::path>& layers,
                                       const Language& language) {
  std::map<std::string, fs::path> files;
  for (const fs::path& layer : layers) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(layer, ignored)) {
      const std::string name = entry.path().filename();
      const std::string extension = entry.path().extension();
      const bool is_foreign = extension != language.extension &&
                              std::ranges::count(kLanguages, extension, &Language::extension) > 0;
      if (entry.is_regular_file() && !is_foreign)
        files[name == "gitignore" ? ".gitignore" : name] = entry.path();
    }
  }
  return files;
}

}  // namespace

Result<Scaffold> WriteScaffold(const fs::path& folder, const ScaffoldChoice& choice) {
  HR_TRY(RequireOneOf("stage", choice.stage, kStages));
  const fs::path root = InstalledFile("scaffolds");
  std::vector<fs::path> layers{root / "common", root / choice.stage};
  std::string stem = choice.stage;
  if (choice.stage == kStages.front()) {
    stem = choice.pattern.empty() ? kPatterns.front() : choice.pattern;
    // Dataflow's name for it.
    if (stem == "transform") stem = "reshape";
    HR_TRY(RequireOneOf("pattern", stem, kPatterns));
    layers.push_back(layers.back() / stem);
  } else if (!choice.pattern.empty()) {
    return BadUsage("only the transform stage has patterns");
  }
  HR_ASSIGN(const Language language, ChooseLanguage(choice, layers.back() / stem));
  layers.push_back(root / language.name);

  const std::map<std::string, fs::path> files = Gather(layers, language);
  for (const auto& [name, original] : files) {
    if (std::error_code ignored; fs::exists(fs::symlink_status(folder / name, ignored)))
      return BadUsage("{} exists already", DisplayPath(folder / name))
          .Hint("choose another folder");
  }
  Scaffold scaffold{{}, std::string(language.build)};
  const std::string source = stem + std::string(language.extension);
  const std::map<std::string, std::string> blanks{
      {"@name@", NameFor(folder)},
      {"@type@", std::string(language.step_type)},
      {"@source@", source},
      {"@code@", language.product.empty() ? source : std::string(language.product)},
      {"@build@", scaffold.build.empty() ? "" : scaffold.build + "\n"}};
  HR_TRY(CreateFolders(folder));
  for (const auto& [name, original] : files) {
    HR_ASSIGN(std::string text, ReadFile(original));
    HR_TRY(WriteFile(folder / name, Fill(std::move(text), blanks)));
    scaffold.files.push_back(name);
  }
  return scaffold;
}

}  // namespace headrace::authoring
