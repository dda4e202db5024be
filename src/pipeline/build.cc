#include "pipeline/build.h"

#include <sched.h>

#include <algorithm>
#include <array>

#include "core/rows_module.h"
#include "core/secrets.h"
#include "core/text.h"
#include "pipeline/wiring.h"

namespace headrace {
namespace {

using Form = Setting::Form;

/// One reader and one writer keep about this many lanes busy.
constexpr size_t kMaxDefaultThreads = 8;
constexpr size_t kMaxThreads = 256;

constexpr auto kOptions = std::to_array<Option>({
    {.name = "name",
     .type = OptionType::kText,
     .help =
         "What its checkpoint and dead letters belong to. Without one they belong to the sink."},
    {.name = "source",
     .type = OptionType::kNested,
     .help = "Where records come from, such as `{type: file, path: in.jsonl}`.",
     .required = true},
    {.name = "steps",
     .type = OptionType::kNested,
     .help = "A list of what is done to each record, in order."},
    {.name = "sink", .type = OptionType::kNested, .help = "Where records go."},
    {.name = "sinks",
     .type = OptionType::kNested,
     .help = "Instead of `sink`, a list of sinks. Each gets every record that meets its `when`."},
    {.name = "after",
     .type = OptionType::kNested,
     .help = "A list of hooks: code that is called once each commit is visible."},
    {.name = "state",
     .type = OptionType::kPath,
     .help = "The state folder. By default `.headrace` in the working directory."},
    {.name = "threads",
     .type = OptionType::kPositive,
     .help = "Batches in progress at once. By default one for each core, up to 8."},
    {.name = "commit_every",
     .type = OptionType::kPositive,
     .help = "Commits after this many source records."},
    {.name = "commit_interval",
     .type = OptionType::kDuration,
     .help = "Commits at least this often, if the sinks can commit more than once.",
     .default_value = "10s"},
    {.name = "on_mass_failure",
     .type = OptionType::kChoice,
     .help = "What happens when code fails on nearly every record.",
     .default_value = "stop",
     .choices = "stop|dead_letter"},
    {.name = "on_missing_dead_letters",
     .type = OptionType::kChoice,
     .help =
         "What happens when a sink's checkpoint counts dead letters that the state folder lacks.",
     .default_value = "stop",
     .choices = "stop|ignore"},
});

size_t DefaultThreads() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return kMaxDefaultThreads;
  return std::min<size_t>(CPU_COUNT(&cores), kMaxDefaultThreads);
}

/// A component's type and checked options. Making it may start processes, so that comes last.
template <typename Interface>
struct Choice {
  Component<Interface> component;
  Options options;
  /// The setting that any component in its role can have: a source's `parse`, a step's `columns`,
  /// or a sink's `when`.
  std::optional<Setting> common;

  const Setting* common_or_null() const { return common ? &*common : nullptr; }
  Result<std::unique_ptr<Interface>> Make() const { return component.make(options); }
};

template <typename Interface>
Result<Choice<Interface>> Choose(std::vector<Component<Interface>> known, Setting settings,
                                 std::string_view role) {
  const Setting* type = settings.Find("type");
  if (type == nullptr) {
    return BadUsage("a {} is a map with a `type`", role)
        .At(settings.place)
        .Hint("such as {{type: {}, path: ...}}", known.front().type);
  }
  const auto find = [&] {
    return std::ranges::find(known, Lowercase(type->text), &Component<Interface>::type);
  };
  std::string_view common_name = std::is_same_v<Interface, Sink> ? kWhenOption.name : "";
  if (std::is_same_v<Interface, Step>) common_name = kColumnsOption.name;
  if (std::is_same_v<Interface, Source>) common_name = kParseOption.name;
  if constexpr (!std::is_same_v<Interface, Parser> && !std::is_same_v<Interface, Hook>) {
    if (find() == known.end()) {
      HR_ASSIGN(const RowsModule* module, RowsModule::Load());
      const auto more = std::get<const std::vector<Component<Interface>>&>(
          std::tie(module->sources(), module->steps(), module->sinks()));
      known.insert(known.end(), more.begin(), more.end());
    }
  }
  const auto found = find();
  if (found == known.end()) {
    std::vector<std::string_view> types;
    types.reserve(known.size());
    for (const auto& component : known) types.push_back(component.type);
    return BadUsage("there is no {} of type `{}`", role, type->text)
        .At(type->place)
        .Hint("{}", Suggest(type->text, types));
  }

  std::optional<Setting> common;
  if (std::ranges::count(found->options, common_name, &Option::name) > 0) common_name = "";
  if (const Setting* given = settings.Find(common_name)) common = *given;
  std::erase_if(settings.children, [&](const Setting& child) {
    return child.key == "type" || child.key == common_name;
  });
  HR_TRY(RefuseSecretArguments(found->options, settings));
  HR_ASSIGN(Options options,
            Options::Parse(found->options, settings, fmt::format("the {} {}", found->type, role)));
  return Choice<Interface>{*found, std::move(options), std::move(common)};
}

template <typename Interface>
Result<std::vector<Choice<Interface>>> ChooseEach(const std::vector<Component<Interface>>& known,
                                                  const Options& options, std::string_view list,
                                                  std::string_view role) {
  std::vector<Choice<Interface>> choices;
  if (!options.Has(list)) return choices;
  if (options.Nested(list).form != Form::kList) {
    return BadUsage("`{}` must be a list", list)
        .At(options.PlaceOf(list))
        .Hint("start each {} with `- `", role);
  }
  for (const Setting& item : options.Nested(list).children) {
    HR_ASSIGN(auto choice, Choose(known, item, role));
    choices.push_back(std::move(choice));
  }
  return choices;
}

Result<std::vector<Choice<Sink>>> MakeSinks(const Options& options, const Registry& registry,
                                            Pipeline& pipeline) {
  HR_ASSIGN(auto choices, ChooseEach(registry.sinks, options, "sinks", "sink"));
  if (options.Has("sink") == !choices.empty())
    return BadUsage("a pipeline needs either `sink` or `sinks`").At(options.PlaceOf("sinks"));
  if (options.Has("sink")) {
    HR_ASSIGN(auto choice, Choose(registry.sinks, options.Nested("sink"), "sink"));
    choices.push_back(std::move(choice));
  }
  for (const auto& choice : choices) {
    HR_ASSIGN(auto sink, choice.Make());
    if (std::ranges::count(pipeline.sinks, sink->id(), &Sink::id) > 0) {
      return BadUsage("two sinks write to {}", DisplayPath(sink->id()))
          .At(options.PlaceOf("sinks"));
    }
    if (sink->commits_once() && options.Has("commit_every")) {
      return BadUsage("{} is written whole, in one commit", DisplayPath(sink->id()))
          .At(options.PlaceOf("commit_every"))
          .Hint("leave this out, or append to a folder");
    }
    pipeline.sinks.push_back(std::move(sink));
  }
  return choices;
}

Status MakeSource(const Choice<Source>& choice, const Registry& registry, Pipeline& pipeline) {
  HR_ASSIGN(pipeline.source, choice.Make());
  if (!choice.common) return {};
  HR_ASSIGN(const auto parser, Choose(registry.parsers, *choice.common, "parser"));
  HR_ASSIGN(pipeline.parser, parser.Make());
  return pipeline.source->UseParser(pipeline.parser);
}

std::vector<LocalOutput> LocalOutputs(const Pipeline& pipeline) {
  std::vector<LocalOutput> outputs;
  for (const auto& sink : pipeline.sinks) {
    if (std::optional<LocalOutput> output = sink->local_output())
      outputs.push_back(std::move(*output));
  }
  return outputs;
}

Status RefuseIfArgument(const Setting& secret) {
  if (secret.place.line != 0 || secret.is_from_environment || IsSecretReference(secret.text))
    return {};
  return BadUsage("`{}` is a secret, which cannot be an argument", secret.key)
      .At(secret.place)
      .Hint("give '${{NAME}}', in single quotes, for a variable, or file:PATH");
}

/// A cdc step and a table each take the other's key, if they have none of their own.
void ShareKey(Setting& root) {
  std::vector<Setting*> steps;
  std::vector<Setting*> tables;
  const auto consider = [](Setting& component, std::string_view types,
                           std::vector<Setting*>& found) {
    const Setting* type = component.Find("type");
    const Setting* mode = component.Find("mode");
    if (type != nullptr && std::ranges::count(Split(types, '|'), Lowercase(type->text)) > 0 &&
        (mode == nullptr || Lowercase(mode->text) != "append")) {
      found.push_back(&component);
    }
  };
  for (Setting& part : root.children) {
    if (part.key == "sink") consider(part, kTableTypes, tables);
    for (Setting& item : part.children) {
      if (part.key == "steps") consider(item, "cdc", steps);
      if (part.key == "sinks") consider(item, kTableTypes, tables);
    }
  }
  const auto has_key = [](const Setting* holder) { return holder->Find("key") != nullptr; };
  const bool step_gives = std::ranges::any_of(steps, has_key);
  const std::vector<Setting*>& givers = step_gives ? steps : tables;
  const auto giver = std::ranges::find_if(givers, has_key);
  for (Setting* taker : step_gives ? tables : steps) {
    if (giver != givers.end() && !has_key(taker)) taker->children.push_back(*(*giver)->Find("key"));
  }
}

/// Standard output says nothing of what was run into it, and replaying one command's dead letters
/// through another's code could skip a redaction.
std::string KeyOf(const Pipeline& pipeline, const Setting& source,
                  const std::vector<std::string>& steps) {
  if (!pipeline.name.empty()) return pipeline.name;
  const std::string& sink = pipeline.sinks.front()->id();
  if (sink != "-") return sink;
  const Setting* path = source.Find("path");
  std::string key = path == nullptr ? "" : path->text;
  for (const auto& step : steps) key += " | " + step;
  return key + " | -";
}

}  // namespace

OptionTable PipelineOptions() { return kOptions; }

Status RefuseSecretArguments(OptionTable table, const Setting& settings) {
  for (const Option& option : table) {
    const Setting* given = settings.Find(option.name);
    if (given == nullptr) continue;
    if (option.type == OptionType::kSecret) HR_TRY(RefuseIfArgument(*given));
    if (option.type != OptionType::kSecretMap) continue;
    for (const Setting& secret : given->children) HR_TRY(RefuseIfArgument(secret));
  }
  return {};
}

Result<Pipeline> BuildPipeline(const Recipe& recipe, const Registry& registry) {
  HR_ASSIGN(Setting root, recipe.Resolve());
  ShareKey(root);
  HR_ASSIGN(const Options options, Options::Parse(kOptions, root, "a pipeline"));
  if (options.Number("threads") > kMaxThreads)
    return BadUsage("`threads` is over the limit of {}", kMaxThreads)
        .At(options.PlaceOf("threads"));
  Pipeline pipeline{
      .name = options.Text("name"),
      .settings = {.state =
                       options.Has("state") ? options.Path("state") : fs::absolute(kDefaultState),
                   .threads = options.Has("threads") ? options.Number("threads") : DefaultThreads(),
                   .commit_every = options.Number("commit_every"),
                   .commit_interval = options.Duration("commit_interval"),
                   .stop_on_mass_failure = options.Text("on_mass_failure") == "stop",
                   .stop_on_missing_dead_letters =
                       options.Text("on_missing_dead_letters") == "stop"},
  };
  HR_ASSIGN(const auto source, Choose(registry.sources, options.Nested("source"), "source"));
  HR_ASSIGN(const auto steps, ChooseEach(registry.steps, options, "steps", "step"));
  HR_ASSIGN(const auto hooks, ChooseEach(registry.hooks, options, "after", "hook"));
  HR_ASSIGN(const auto sinks, MakeSinks(options, registry, pipeline));
  RegisterPrivateFolder(pipeline.settings.state);
  HR_TRY(MakeSource(source, registry, pipeline));
  pipeline.reads_latest_file = options.Nested("source").Find("latest") != nullptr;
  Recipe stored = recipe;
  if (!stored.source_shape) {
    HR_TRY(pipeline.source->Check(LocalOutputs(pipeline)));
    stored.source_shape = pipeline.source->shape();
  }
  pipeline.recipe = stored.ToText();

  std::vector<std::string> step_names;
  Wiring wiring(pipeline);
  HR_TRY(wiring.AddSource(*stored.source_shape, pipeline.source->declared_schema()));
  for (const auto& choice : steps) {
    HR_ASSIGN(std::unique_ptr<Step> step, choice.Make());
    if (step->is_set_wide() && options.Has("commit_every")) {
      return BadUsage("{} works on all the rows together, so the run commits once", step->name())
          .At(options.PlaceOf("commit_every"))
          .Hint("leave this out");
    }
    if (step->is_set_wide() && !choice.options.Boolean("per_commit"))
      pipeline.whole_input_step = step->name();
    step_names.push_back(step->name());
    HR_TRY(wiring.AddStep(std::move(step), choice.common_or_null()));
  }
  std::vector<const Setting*> conditions;
  conditions.reserve(sinks.size());
  for (const auto& choice : sinks) conditions.push_back(choice.common_or_null());
  HR_TRY(wiring.ConnectSinks(conditions));
  for (const auto& choice : hooks) {
    HR_ASSIGN(pipeline.hooks.emplace_back(), choice.Make());
  }
  pipeline.key = KeyOf(pipeline, options.Nested("source"), step_names);
  return pipeline;
}

}  // namespace headrace
