#include "core/log.h"
#include "steps/code_stages.h"

namespace headrace {
namespace {

class CodeHook final : public Hook {
 public:
  CodeHook(std::shared_ptr<Code> code, bool wants_rows)
      : code_(std::move(code)), wants_rows_(wants_rows) {}

  const std::string& name() const override { return code_->name(); }
  bool wants_rows() const override { return wants_rows_; }

  Status Run(const std::string& commit, const File* rows) override {
    Json request{{"do", "after"},
                 {"commit", Json::parse(commit)},
                 {"has_rows", wants_rows_},
                 {"inputs", Json::object()}};
    std::vector<std::pair<std::string, const File*>> files;
    if (rows != nullptr) {
      HR_ASSIGN(const struct stat info, rows->Stat());
      request["inputs"]["src"] = info.st_size;
      files.emplace_back("input src", rows);
    }
    const Pulse no_pulse = [] { return Status(); };
    HiredHost host(code_);
    for (uint64_t retries = 0;; ++retries) {
      HR_TRY(host.Begin(request, files));
      HR_ASSIGN(const JobAnswer answer, host.AwaitJob(code_->Watch(), "after a commit", no_pulse));
      if (!answer.error) return {};
      if (retries == code_->setup().retries) return *answer.error;
      Log("warning: {} failed, and will be called again: {}", name(), answer.error->message);
      HR_TRY(WaitToRetry(retries, no_pulse));
    }
  }

 private:
  std::shared_ptr<Code> code_;
  bool wants_rows_;
};

}  // namespace

Result<std::unique_ptr<Hook>> NewCodeHook(CodeSetup setup, const Options& options) {
  setup.settings["stage"] = "after";
  HR_ASSIGN(std::shared_ptr<Code> code, Code::Load(std::move(setup)));
  return std::make_unique<CodeHook>(std::move(code), options.Boolean("rows"));
}

}  // namespace headrace
