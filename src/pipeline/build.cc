#include "pipeline/build.h"

#include <sched.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace headrace {
namespace {

using Shape = Setting::Shape;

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
     .help = "Instead of `sink`, a list of sinks that each get every record."},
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
  const Component<Interface>* component;
  Options options;

  Result<std::unique_ptr<Interface>> Make() const { return component->make(options); }
};

template <typename Interface>
Result<Choice<Interface>> Choose(const std::vector<Component<Interface>>& known, Setting settings,
                                 std::string_view role) {
  std::vector<std::string_view> types;
  types.reserve(known.size());
  for (const auto& component : known) types.push_back(component.type);
  const Setting* type = settings.Find("type");
  if (type == nullptr) {
    return BadUsage("a {} is a map with a `type`", role)
        .At(settings.place)
        .Hint("such as {{type: {}, path: ...}}", types.front());
  }
  const auto found = std::ranges::find(known, Lowercase(type->text), &Component<Interface>::type);
  if (found == known.end()) {
    return BadUsage("there is no {} of type `{}`", role, type->text)
        .At(type->place)
        .Hint("{}", Suggest(type->text, types));
  }
  std::erase_if(settings.children, [](const Setting& child) { return child.key == "type"; });
  HR_ASSIGN(Options options,
            Options::Parse(found->options, settings, fmt::format("the {} {}", found->type, role)));
  return Choice<Interface>{&*found, std::move(options)};
}

template <typename Interface>
Result<std::vector<Choice<Interface>>> ChooseEach(const std::vector<Component<Interface>>& known,
                                                  const Options& options, std::string_view list,
                                                  std::string_view role) {
  std::vector<Choice<Interface>> choices;
  if (!options.Has(list)) return choices;
  if (options.Nested(list).shape != Shape::kList) {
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

Status MakeSinks(const Options& options, const Registry& registry, Pipeline& pipeline) {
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
  return {};
}

/// Standard output says nothing of what was run into it, and replaying one command's dead letters
/// through another's code could skip a redaction.
std::string KeyOf(const Pipeline& pipeline, const Setting& source) {
  if (!pipeline.name.empty()) return pipeline.name;
  const std::string& sink = pipeline.sinks.front()->id();
  if (sink != "-") return sink;
  const Setting* path = source.Find("path");
  std::string key = path == nullptr ? "" : path->text;
  for (const auto& step : pipeline.steps) key += " | " + step->name();
  return key + " | -";
}

}  // namespace

OptionTable PipelineOptions() { return kOptions; }

Result<Pipeline> BuildPipeline(const Recipe& recipe, const Registry& registry) {
  HR_ASSIGN(const Setting root, recipe.Resolve());
  HR_ASSIGN(const Options options, Options::Parse(kOptions, root, "a pipeline"));
  if (options.Number("threads") > kMaxThreads)
    return BadUsage("`threads` is over the limit of {}", kMaxThreads)
        .At(options.PlaceOf("threads"));
  Pipeline pipeline{
      .name = options.Text("name"),
      .recipe = recipe.ToText(),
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
  HR_TRY(MakeSinks(options, registry, pipeline));
  HR_ASSIGN(pipeline.source, source.Make());
  for (const auto& step : steps) {
    HR_ASSIGN(pipeline.steps.emplace_back(), step.Make());
  }
  pipeline.key = KeyOf(pipeline, options.Nested("source"));
  return pipeline;
}

}  // namespace headrace
