#include "cli/workshop.h"

#include "cli/components.h"
#include "core/text.h"

namespace headrace {
namespace {

bool NamesPipeline(const std::string& target) {
  const std::string extension = Lowercase(fs::path(target).extension().native());
  if (extension == ".yaml" || extension == ".yml" || extension == ".json") return true;
  std::error_code ignored;
  return !NamesCode(target) && fs::exists(target, ignored) && !fs::is_directory(target, ignored) &&
         extension.empty();
}

}  // namespace

Result<Recipe> RecipeFor(const std::vector<std::string>& targets, PipelineFlags flags) {
  if (targets.size() == 1 && NamesPipeline(targets.front())) {
    flags.file = targets.front();
  } else {
    flags.steps.insert(flags.steps.begin(), targets.begin(), targets.end());
  }
  for (const char* end : {"--from", "--to"}) {
    std::string& value = flags.values[end];
    if (value.empty() && flags.file.empty() && !flags.steps.empty()) value = "-";
  }
  return flags.ToRecipe();
}

authoring::Workshop WorkshopWith(PipelineFlags flags) {
  const auto recipe_for =
      [flags = std::move(flags)](const authoring::Subject& subject) -> Result<Recipe> {
    PipelineFlags own = flags;
    own.properties.insert(own.properties.end(), subject.properties.begin(),
                          subject.properties.end());
    own.sets.insert(own.sets.end(), subject.sets.begin(), subject.sets.end());
    std::vector<std::string> targets = subject.targets;
    for (std::string& target : targets) {
      const bool is_built_in = target.find_first_of("./:*") == std::string::npos;
      if (!is_built_in && target.find("://") == std::string::npos) target = subject.folder / target;
    }
    HR_ASSIGN(Recipe recipe, RecipeFor(targets, std::move(own)));
    for (Recipe::Assignment& assignment : recipe.assignments) assignment.directory = subject.folder;
    return recipe;
  };
  return {Components(), recipe_for};
}

}  // namespace headrace
