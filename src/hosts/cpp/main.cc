// The C++ host: loads a user's shared library and calls a step in it, through sdk/cpp/headrace.h.

#include <dlfcn.h>
#include <simdutf.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <span>

#include "core/text.h"
#include "hosts/host.h"

#define HEADRACE_C_ONLY
#include "headrace.h"

namespace headrace {
namespace {

using Values = std::map<std::string, std::string, std::less<>>;

std::string_view ViewOf(HeadraceText text) { return {text.data, text.size}; }
HeadraceText TextOf(std::string_view text) { return {text.data(), text.size()}; }

HeadraceText Find(const Values& values, HeadraceText name) {
  const auto found = values.find(ViewOf(name));
  return found == values.end() ? HeadraceText() : TextOf(found->second);
}

Result<HeadraceStep> ChooseStep(std::span<const HeadraceStep> steps, const std::string& name) {
  std::vector<std::string_view> names;
  for (const HeadraceStep& step : steps) names.emplace_back(step.name);
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return steps[found - names.begin()];
  if (name.empty() && steps.size() == 1) return steps.front();
  if (steps.empty()) return BadUsage("the library has no step");
  if (name.empty()) return BadUsage("say which step to call: {}", Join(names, ", "));
  return BadUsage("the library has no step `{}`", name).Hint("{}", Suggest(name, names));
}

Result<HeadraceStep> LoadStep(const std::string& path, const std::string& name) {
  void* handle = dlopen(path.c_str(), RTLD_NOW);
  if (handle == nullptr) return BadUsage("cannot load the library: {}", dlerror());
  void* describe = dlsym(handle, "headrace_library");
  if (describe == nullptr) {
    return BadUsage("the library has no step")
        .Hint("include headrace.h, and begin one with HEADRACE_RECORD_STEP or HEADRACE_ROWS_STEP");
  }
  const HeadraceLibrary library = reinterpret_cast<HeadraceLibrary (*)()>(describe)();
  if (library.abi_version == 0 || library.abi_version > HEADRACE_ABI_VERSION) {
    return BadUsage("the library is for version {} of the C interface, and this Headrace has {}",
                    library.abi_version, HEADRACE_ABI_VERSION)
        .Hint("build it with this release's headrace.h");
  }
  return ChooseStep({library.steps, library.step_count}, name);
}

class Cpp final : public Language {
 public:
  static Cpp& Instance() {
    static Cpp instance;
    return instance;
  }

  bool is_open() const override { return true; }

  Result<Json> Load(const Json& settings) override {
    properties_ = settings["properties"].get<Values>();
    secrets_ = settings["secrets"].get<Values>();
    const std::string path = settings["path"];
    const Result<HeadraceStep> step = LoadStep(path, settings["function"]);
    if (!step.ok()) return Error(step.error()).At({DisplayPath(path)});
    step_ = *step;
    const bool takes_rows = step_.on_record == nullptr;
    return Json{{"name", step_.name},
                {"version", settings["version"]},
                {"takes_rows", takes_rows},
                {"wants_origins", !takes_rows},
                {"cleans_up", true},
                {"description", {takes_rows ? "takes rows" : "takes each record as text"}}};
  }

  void Call(std::string_view record, bool is_json, RecordOutput& output) override {
    output_ = &output;
    json_record_ = is_json ? record : std::string_view();
    step_.on_record(&kHost, TextOf(record));
    output_ = nullptr;
    const Status failure = std::exchange(failure_, {});
    if (failure.ok()) return;
    if (wants_retry_) {
      output.Retry(failure.error());
    } else {
      output.Fail(failure.error());
    }
  }

  Status Work(Job& job) override {
    // The library's static objects are destroyed, and so its files closed.
    if (job.request()["do"] == "quit") std::exit(0);
    job_ = &job;
    emitted_ = 0;
    step_.on_rows(&kHost);
    job_ = nullptr;
    if (!failure_.ok() && wants_retry_) job.AskForRetry();
    return std::exchange(failure_, {});
  }

 private:
  static const HeadraceHost kHost;

  int Check(const Status& status, bool retry = false) {
    if (failure_.ok()) {
      failure_ = status;
      wants_retry_ = retry;
    }
    return failure_.ok() ? 0 : 1;
  }

  Status Emit(std::string_view text) {
    if (output_ == nullptr) return Failed("a step on rows cannot emit text");
    const bool is_unchanged =
        text.data() == json_record_.data() && text.size() == json_record_.size();
    if (!is_unchanged && !simdutf::validate_utf8(text.data(), text.size()))
      return Failed("the code emitted text that is not UTF-8");
    if (!text.empty()) output_->Emit(text, is_unchanged);
    return output_->has_failed() ? output_->failure() : Status();
  }

  Status OpenRows(std::string_view input, ArrowArrayStream& stream) const {
    if (job_ == nullptr) return Failed("only a step on rows has inputs");
    return job_->OpenRows(std::string(input), stream);
  }

  Status EmitRows(const ArrowSchema& schema, const ArrowArray& rows) {
    if (job_ == nullptr) return Failed("a step on records cannot emit rows");
    if (emitted_++ > 0 || job_->request()["spools"]) return job_->AddRows(schema, rows, nullptr);
    ArrowOwner<ArrowArrayStream> given;
    HR_TRY(job_->OpenRows(kMainInput, given));
    return job_->AddRows(schema, rows, &given);
  }

  HeadraceOrigin RecordOrigin() const {
    if (output_ == nullptr) return {};
    return {TextOf(output_->split_name()), output_->origin().record, output_->origin().line};
  }

  HeadraceStep step_{};
  Values properties_;
  Values secrets_;

  // Of the call in hand:
  RecordOutput* output_ = nullptr;
  std::string_view json_record_;
  Job* job_ = nullptr;
  size_t emitted_ = 0;
  Status failure_;
  bool wants_retry_ = false;
};

const HeadraceHost Cpp::kHost{
    .property = [](HeadraceText name) { return Find(Instance().properties_, name); },
    .secret = [](HeadraceText name) { return Find(Instance().secrets_, name); },
    .log = [](HeadraceText line) { LogFromCode(ViewOf(line)); },
    .fail = [](HeadraceText message,
               int retry) { Instance().Check(Failed("{}", ViewOf(message)), retry != 0); },
    .origin = [] { return Instance().RecordOrigin(); },
    .emit = [](HeadraceText text) { return Instance().Check(Instance().Emit(ViewOf(text))); },
    .open_rows =
        [](HeadraceText input, ArrowArrayStream* stream) {
          return Instance().Check(Instance().OpenRows(ViewOf(input), *stream));
        },
    .emit_rows =
        [](const ArrowSchema* schema, const ArrowArray* rows) {
          return Instance().Check(Instance().EmitRows(*schema, *rows));
        },
};

}  // namespace
}  // namespace headrace

int main() {
  // What the code prints reaches the log even if it then crashes.
  std::ignore = std::setvbuf(stdout, nullptr, _IOLBF, 0);
  headrace::ServeEngine(headrace::Cpp::Instance());
}
