#pragma once

#include <array>
#include <memory>

#include "core/step.h"
#include "steps/code.h"

namespace headrace {

/// What a step has beside kHostOptions if its language can take rows.
inline constexpr auto kRowsOptions = std::to_array<Option>({
    {.name = "rowwise",
     .type = OptionType::kBoolean,
     .help = "Declares that code on rows treats each alone. It then gets them a batch at a time, "
             "in parallel, and a bad row is a dead letter.",
     .default_value = "false"},
    {.name = "per_commit",
     .type = OptionType::kBoolean,
     .help = "Lets code on all the rows feed a keyed table, although each run sees only the new "
             "input.",
     .default_value = "false"},
    {.name = "inputs",
     .type = OptionType::kNested,
     .help = "For code on rows, more of them by name: each is a path, or the options of a source."},
});

inline constexpr auto kRowsStepOptions = WithDefault(
    WithDefault(JoinOptions(kHostOptions, kRowsOptions), "timeout", "5s",
                "The time that one record may take. Unless it is set, a batch of rows has 30s, and "
                "all the rows no limit."),
    "memory_limit", "1GiB",
    "The memory that each of the code's processes may use. Unless it is set, code on all the rows "
    "has half of the machine's.");

/// What every step that runs user code in hosts has in common.
class CodeStep : public Step {
 public:
  explicit CodeStep(std::shared_ptr<Code> code) : code_(std::move(code)) {}

  const std::string& name() const final { return code_->name(); }
  const std::string& version() const final { return code_->version(); }
  std::vector<std::string> Describe() const override {
    return code_->loaded().value("description", std::vector<std::string>());
  }
  bool has_effects() const final { return code_->setup().program.is_open; }
  void ForgetGlobals() final { code_->ForgetGlobals(); }

 protected:
  const std::shared_ptr<Code>& code() const { return code_; }

 private:
  std::shared_ptr<Code> code_;
};

/// Loads the code in a first host, which says whether it takes records or rows. If it can take
/// rows, `options` have kRowsStepOptions.
Result<std::unique_ptr<Step>> NewCodeStep(CodeSetup setup, const Options& options);

}  // namespace headrace
