#include <map>

#include "core/text.h"
#include "formats/batch_reader.h"
#include "parcels/parcel_records.h"
#include "steps/code_stages.h"

namespace headrace {
namespace {

Status NoPulse() { return {}; }

/// One file on its way through a host, and then its records in a temporary file.
class ParseJob {
 public:
  ParseJob(std::shared_ptr<Code> code, FileToParse file, std::string input_id)
      : code_(std::move(code)), file_(std::move(file)), input_id_(std::move(input_id)) {}

  Status Begin() {
    HR_ASSIGN(output_, File::Temporary());
    time_ = {};
    host_.emplace(code_);
    const Json request{{"do", "parse"},
                       {"spools", true},
                       {"path", file_.local_path},
                       {"name", file_.name},
                       {"input_id", input_id_}};
    return host_->Begin(request, {{"output", &output_}, {"file", &file_.content}});
  }

  /// Waits a moment. Null until the job has ended.
  Result<const JobAnswer*> Poll() {
    if (!host_) return &answer_;
    HostWatch watch = code_->Watch();
    watch.time_so_far = &time_;
    HR_ASSIGN(answer_, host_->AwaitJob(watch, "on this file", NoPulse));
    if (answer_.has_more) return nullptr;
    host_.reset();
    if (answer_.wants_retry && retries_ < code_->setup().retries) {
      HR_TRY(WaitToRetry(retries_++, NoPulse));
      HR_TRY(Begin());
      return nullptr;
    }
    file_.content = {};
    return &answer_;
  }

  const File& output() const { return output_; }

 private:
  std::shared_ptr<Code> code_;
  FileToParse file_;
  std::string input_id_;
  std::optional<HiredHost> host_;
  File output_;
  std::chrono::steady_clock::duration time_{};
  uint64_t retries_ = 0;
  JobAnswer answer_;
};

class CodeParsing final : public Parsing {
 public:
  explicit CodeParsing(std::shared_ptr<ParseJob> job)
      : job_(std::move(job)), reader_(job_->output()) {}

  Result<Part> Next(size_t max_records) override {
    HR_ASSIGN(const JobAnswer* answer, job_->Poll());
    if (answer == nullptr) return Part();
    if (answer->error || reader_.is_at(answer->size))
      return Part{.is_last = true, .failure = answer->error};
    HR_ASSIGN(ParcelReader::Item item, reader_.Next(answer->size, max_records));
    return Part{std::move(item.records), reader_.is_at(answer->size)};
  }

 private:
  std::shared_ptr<ParseJob> job_;
  ParcelReader reader_;
};

class CodeParser final : public Parser {
 public:
  explicit CodeParser(std::shared_ptr<Code> code) : code_(std::move(code)) {}

  const std::string& name() const override { return code_->name(); }
  const std::string& version() const override { return code_->version(); }

  Result<std::unique_ptr<Parsing>> Parse(FileToParse file, bool keep) override {
    // Each holds a descriptor.
    constexpr size_t kMostKept = 512;
    HR_ASSIGN(const struct stat info, file.content.Stat());
    HR_ASSIGN(const std::string hash, HashFile(file.content, info.st_size));
    const std::string id = Fingerprint(file.name + hash);
    if (const auto found = kept_.find(id); found != kept_.end())
      return std::make_unique<CodeParsing>(found->second);
    auto job = std::make_shared<ParseJob>(code_, std::move(file), id);
    HR_TRY(job->Begin());
    if (keep && kept_.size() < kMostKept) kept_[id] = job;
    return std::make_unique<CodeParsing>(std::move(job));
  }

 private:
  std::shared_ptr<Code> code_;
  std::map<std::string, std::shared_ptr<ParseJob>> kept_;
};

}  // namespace

Result<std::unique_ptr<Parser>> NewCodeParser(CodeSetup setup) {
  setup.settings["stage"] = "parse";
  HR_ASSIGN(std::shared_ptr<Code> code, Code::Load(std::move(setup)));
  return std::make_unique<CodeParser>(std::move(code));
}

}  // namespace headrace
