#include "steps/code.h"

#include <unistd.h>

#include <algorithm>

#include "core/secrets.h"
#include "core/text.h"

namespace headrace {
namespace {

using protocol::Type;
using Clock = std::chrono::steady_clock;

/// For the code's exit handlers, and its files that are not yet flushed.
constexpr std::chrono::seconds kTimeToQuit(5);

Status NoPulse() { return {}; }

}  // namespace

uint64_t AmpleMemory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize() / 2;
}

CodeSetup::CodeSetup(HostProgram host, const Options& options, Json own_settings)
    : program(std::move(host)),
      settings(std::move(own_settings)),
      file(Canonical(options.Path("path")).filename()),
      timeout(options.Number("timeout") == 0 ? kNoTimeLimit : options.Duration("timeout")),
      load_timeout(options.Duration("load_timeout")),
      memory_limit(options.Number("memory_limit") == 0 ? AmpleMemory()
                                                       : options.Number("memory_limit")),
      retries(options.Number("retries")) {
  if (const fs::path written = options.Path("path").filename(); written.has_extension())
    file = written;
  settings["function"] = options.Text("function");
  settings["properties"] = options.TextMap("properties");
  settings["secrets"] = options.TextMap("secrets");
  settings["memory_limit"] = memory_limit;
}

Result<std::shared_ptr<Code>> Code::Load(CodeSetup setup) {
  std::shared_ptr<Code> code(new Code(std::move(setup)));
  const Clock::time_point start = Clock::now();
  HR_ASSIGN(Host host, code->Start());
  HR_ASSIGN(code->loaded_, code->AwaitLoaded(host, /*show_logs=*/true));
  code->time_to_load_ = Clock::now() - start;
  code->idle_.push_back(std::move(host));
  code->name_ += ":" + code->loaded_.value("name", "");

  std::string sources = code->loaded_.value("version", "");
  Json& settings = code->setup_.settings;
  for (const Json& script : settings.value("scripts", Json::array()))
    sources += Dump(script["source"]);
  code->version_ = Fingerprint(sources).substr(0, 12);
  settings.update(code->loaded_.value("shared", Json::object()));
  return code;
}

Code::~Code() {
  if (!Says("cleans_up")) return;
  for (const Host& host : idle_)
    std::ignore = protocol::Send(host.process->socket(), Type::kJob, R"({"do":"quit"})");
  for (Host& host : idle_)
    std::ignore = AwaitHost(host.process, {kTimeToQuit, "", AmpleMemory(), name_}, NoPulse);
}

Result<Code::Host> Code::Start() const {
  Result<std::unique_ptr<HostProcess>> process = HostProcess::Start(setup_.program);
  if (!process.ok() && !setup_.start_hint.empty())
    return BadUsage("{}", process.error().message).Hint("{}", setup_.start_hint);
  HR_TRY(process);
  Host host{std::move(*process)};
  HR_ASSIGN(host.staging, File::InMemory("shared memory"));
  Json settings = setup_.settings;
  if (setup_.program.is_open && !settings.contains("is_trusted")) {
    settings["hidden"] = PrivateFolders();
    host.hidden = settings["hidden"].size();
  }
  // If the host has died already, AwaitHost says how.
  std::ignore = protocol::Send(host.process->socket(), Type::kFile, "staging", host.staging.fd());
  std::ignore = protocol::Send(host.process->socket(), Type::kLoad, Dump(settings));
  return host;
}

Result<Json> Code::AwaitLoaded(Host& host, bool show_logs) const {
  const HostWatch watch{setup_.load_timeout, "load_timeout", setup_.memory_limit,
                        show_logs ? std::string_view(name_) : ""};
  HR_ASSIGN(const HostReply reply, AwaitHost(host.process, watch, NoPulse));
  if (reply.kind == HostReply::Kind::kAnswered) return Json::parse(reply.text, nullptr, false);
  Error error = ExplainSilence(reply, watch, "while loading");
  if (reply.kind == HostReply::Kind::kCrashed) error.hint = setup_.start_hint;
  if (!error.hint.empty()) error.kind = Error::Kind::kUsage;
  return std::move(error).At({name_});
}

Result<Code::Host> Code::Take() {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    Host host = std::move(idle_.back());
    idle_.pop_back();
    // The first host can be older than the state folder.
    if (host.is_used || !setup_.program.is_open || host.hidden == PrivateFolders().size())
      return host;
  }
  HR_ASSIGN(Host host, Start());
  HR_TRY(AwaitLoaded(host, /*show_logs=*/false));
  return host;
}

void Code::GiveBack(Host host) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(host));
}

void Code::BeginBriefHire() {
  std::unique_lock lock(mutex_);
  const Clock::time_point start = Clock::now();
  const bool is_free = hire_ended_.wait_for(lock, time_to_load_ - waited_,
                                            [&] { return brief_hires_ < shared_hosts_; });
  waited_ = is_free ? waited_ + (Clock::now() - start) : Clock::duration();
  shared_hosts_ = std::max(shared_hosts_, ++brief_hires_);
}

void Code::EndBriefHire() {
  const std::scoped_lock lock(mutex_);
  --brief_hires_;
  hire_ended_.notify_one();
}

void Code::ForgetGlobals() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(idle_, [](const Host& host) { return host.is_used; });
}

HiredHost::HiredHost(std::shared_ptr<Code> code, Term term) : code_(std::move(code)), term_(term) {
  if (term_ == Term::kBrief) code_->BeginBriefHire();
}

HiredHost::~HiredHost() {
  if (host_.process && !is_at_work_ && code_->setup().program.is_open)
    code_->GiveBack(std::move(host_));
  if (term_ == Term::kBrief) code_->EndBriefHire();
}

Status HiredHost::Ready() {
  if (host_.process) return {};
  HR_ASSIGN(host_, code_->Take());
  return {};
}

Result<HostReply> HiredHost::Await(const HostWatch& watch, const Pulse& pulse) {
  host_.is_used = true;
  Result<HostReply> reply = AwaitHost(host_.process, watch, pulse);
  if (!reply.ok()) host_.process.reset();
  return reply;
}

Status HiredHost::Begin(const Json& request,
                        const std::vector<std::pair<std::string, const File*>>& files) {
  HR_TRY(Ready());
  is_at_work_ = true;
  // If the host has died, AwaitJob says how.
  for (const auto& [name, file] : files)
    std::ignore = protocol::Send(process().socket(), Type::kFile, name, file->fd());
  std::ignore = protocol::Send(process().socket(), Type::kJob, Dump(request));
  return {};
}

Result<JobAnswer> HiredHost::AwaitJob(const HostWatch& watch, std::string_view when,
                                      const Pulse& pulse) {
  HR_ASSIGN(const HostReply reply, Await(watch, pulse));
  if (reply.kind == HostReply::Kind::kBusy) return JobAnswer{.has_more = true};
  is_at_work_ = false;
  if (reply.kind != HostReply::Kind::kAnswered)
    return JobAnswer{.error = ExplainSilence(reply, watch, when)};
  return Guarded("a host sent a damaged answer", [&]() -> Result<JobAnswer> {
    const Json json = Json::parse(reply.text);
    JobAnswer answer{.size = json.at("size"),
                     .has_more = json.value("more", false),
                     .is_at_cursor = json.value("is_at_cursor", false),
                     .holds_input = json.value("holds_input", false),
                     .wants_retry = json.value("retry", false)};
    if (json.contains("error")) answer.error = ParseHostError(Dump(json["error"]));
    is_at_work_ = answer.has_more;
    return answer;
  });
}

}  // namespace headrace
