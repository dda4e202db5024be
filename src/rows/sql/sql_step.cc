#include "core/text.h"
#include "formats/input_stream.h"
#include "rows/sql/query.h"
#include "rows/sql/sql.h"
#include "storage/locations.h"

namespace headrace {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {.name = "query",
     .type = OptionType::kText,
     .help = "A query over `src`, in DuckDB's dialect."},
    {.name = "path",
     .type = OptionType::kPath,
     .help = "Instead of `query`, a file that holds one."},
    {.name = "inputs",
     .type = OptionType::kNested,
     .help = "More tables by name: each is a path, or the options of a source."},
    {.name = "rowwise",
     .type = OptionType::kBoolean,
     .help = "Declares whether the query treats each row alone. By default it does only if that "
             "can be proved."},
    {.name = "per_commit",
     .type = OptionType::kBoolean,
     .help = "Lets a query on all the rows feed a keyed table, although each run sees only the new "
             "input.",
     .default_value = "false"},
    {.name = "timeout",
     .type = OptionType::kDuration,
     .help = "The time that a row-wise query may take on one batch. Other queries have no limit "
             "unless this is set.",
     .default_value = "30s"},
    {.name = "memory_limit",
     .type = OptionType::kSize,
     .help = "The memory that each of its processes may use. A query on all the rows spills the "
             "rest to disk.",
     .default_value = "1GiB"},
});

class SqlStep final : public Step {
 public:
  SqlStep(std::string name, std::string version, std::unique_ptr<sql::Query> query)
      : name_(std::move(name)), version_(std::move(version)), query_(std::move(query)) {}

  const std::string& name() const override { return name_; }
  const std::string& version() const override { return version_; }
  Shape input_shape() const override { return Shape::kRows; }
  bool is_set_wide() const override { return !query_->obstacle().empty(); }
  std::vector<std::string> Describe() const override {
    return {is_set_wide() ? "sees all the rows together, since it has " + query_->obstacle()
                          : "treats each row alone"};
  }
  Result<std::unique_ptr<StepWorker>> NewWorker() override { return query_->NewWorker(); }

 private:
  std::string name_;
  std::string version_;
  std::unique_ptr<sql::Query> query_;
};

Result<std::unique_ptr<Step>> Make(const Options& options) {
  if (options.Has("query") == options.Has("path"))
    return BadUsage("a sql step needs either `query` or `path`").At(options.PlaceOf("query"));
  sql::QuerySetup setup{options.Text("query"),
                        options.PlaceOf("query"),
                        {options.Duration("timeout"), options.Number("memory_limit")}};
  if (options.Has("path")) {
    HR_ASSIGN(const fs::path path, LocationOf(options, "path"));
    const Result<std::string> text = ReadText(OpenLocation(path));
    if (!text.ok()) return BadUsage("{}", text.error().message).At(options.PlaceOf("path"));
    setup.script = *text;
    setup.place = {DisplayPath(path)};
  }
  if (options.Has("timeout")) setup.set_timeout = options.Duration("timeout");
  if (options.Has("rowwise")) setup.declared_rowwise = options.Boolean("rowwise");
  HR_ASSIGN(auto inputs, OpenSideInputs(options));
  for (auto& input : inputs)
    setup.inputs.push_back(std::make_unique<sql::SideTable>(std::move(input)));
  const std::string version = Fingerprint(setup.script).substr(0, 12);
  HR_ASSIGN(auto query, sql::Query::Load(std::move(setup)));
  return std::make_unique<SqlStep>(
      options.Has("path") ? options.Path("path").filename().native() : "sql", version,
      std::move(query));
}

}  // namespace

Component<Step> SqlComponent() { return {"sql", "Runs a query on DuckDB.", kOptions, Make}; }

}  // namespace headrace
