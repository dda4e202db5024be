#pragma once

// User code at any stage, and the hosts that it runs in.

#include <array>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "core/json.h"
#include "core/options.h"
#include "steps/host_watch.h"

namespace headrace {

/// The options that user code has in every language and at every stage.
inline constexpr auto kHostOptions = std::to_array<Option>({
    {.name = "path",
     .type = OptionType::kPath,
     .help = "The code: a file, or a glob of files that are loaded in the order of their names.",
     .required = true},
    {.name = "function",
     .type = OptionType::kText,
     .help = "The function to call, unless there is one obvious choice."},
    {.name = "properties",
     .type = OptionType::kTextMap,
     .help = "Names and values that the code can read."},
    {.name = "secrets",
     .type = OptionType::kSecretMap,
     .help = "The same, for values that logs and errors must not show."},
    {.name = "timeout",
     .type = OptionType::kDuration,
     .help = "The time that one record may take.",
     .default_value = "5s"},
    {.name = "load_timeout",
     .type = OptionType::kDuration,
     .help = "The time that the code may take to load.",
     .default_value = "10s"},
    {.name = "memory_limit",
     .type = OptionType::kSize,
     .help = "The memory that each of the code's processes may use.",
     .default_value = "1GiB"},
    {.name = "retries",
     .type = OptionType::kCount,
     .help = "How often a call is made again when the code throws `Retry`.",
     .default_value = "5"},
});

inline constexpr std::chrono::milliseconds kNoTimeLimit = std::chrono::years(100);

/// Half of the machine's memory: the limit for code that holds a whole input.
uint64_t AmpleMemory();

struct CodeSetup {
  /// From kHostOptions. One that has no value is no limit on time, or AmpleMemory.
  CodeSetup(HostProgram host, const Options& options, Json own_settings);

  HostProgram program;
  /// What each host is sent to load.
  Json settings;
  /// The name of the code's file.
  std::string file;
  std::chrono::milliseconds timeout;
  std::chrono::milliseconds load_timeout;
  uint64_t memory_limit;
  uint64_t retries;
  /// What to try if the program does not start, or dies while loading.
  std::string start_hint{};
};

/// Code that has been loaded once, and so is known to load. Thread-safe.
class Code {
 public:
  static Result<std::shared_ptr<Code>> Load(CodeSetup setup);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  /// Such as "redact.js:process".
  const std::string& name() const { return name_; }
  const std::string& version() const { return version_; }
  const CodeSetup& setup() const { return setup_; }
  /// The kLoaded message.
  const Json& loaded() const { return loaded_; }
  bool Says(const char* flag) const { return loaded_.value(flag, false); }
  HostWatch Watch() const { return {setup_.timeout, "timeout", setup_.memory_limit, name_}; }

  /// Later calls get hosts that have only loaded the code.
  void ForgetGlobals();

 private:
  friend class HiredHost;

  struct Host {
    std::unique_ptr<HostProcess> process;
    /// Where its jobs build their output.
    File staging;
    /// How many private folders there were to hide from it.
    size_t hidden = 0;
    bool is_used = false;
  };

  explicit Code(CodeSetup setup) : setup_(std::move(setup)), name_(setup_.file) {}
  Result<Host> Start() const;
  Result<Json> AwaitLoaded(Host& host, bool show_logs) const;
  Result<Host> Take();
  void GiveBack(Host host);
  void BeginBriefHire();
  void EndBriefHire();

  CodeSetup setup_;
  std::string name_;
  std::string version_;
  Json loaded_ = Json::object();
  std::chrono::steady_clock::duration time_to_load_{};

  std::mutex mutex_;  // Guards:
  std::vector<Host> idle_;
  size_t brief_hires_ = 0;
  size_t shared_hosts_ = 1;
  std::condition_variable hire_ended_;
  /// For a host to come free, since the last one was started.
  std::chrono::steady_clock::duration waited_{};
};

/// What came of a job. See hosts/job.h.
struct JobAnswer {
  /// Of the parcel that it made.
  uint64_t size = 0;
  /// It has not ended.
  bool has_more = false;
  bool is_at_cursor = false;
  bool holds_input = false;
  /// What the code threw, or how the host was lost.
  std::optional<Error> error{};
  bool wants_retry = false;
};

/// One host of some code, for as long as it lasts and then another. One thread at a time calls it.
class HiredHost {
 public:
  /// Brief hires share hosts, until waiting for one has cost as much as starting another would.
  enum class Term : uint8_t { kLong, kBrief };

  explicit HiredHost(std::shared_ptr<Code> code, Term term = Term::kLong);
  HiredHost(const HiredHost&) = delete;
  HiredHost& operator=(const HiredHost&) = delete;
  ~HiredHost();

  /// Takes a host, unless it has one.
  Status Ready();
  HostProcess& process() const { return *host_.process; }
  /// As AwaitHost, after anything has been sent.
  Result<HostReply> Await(const HostWatch& watch, const Pulse& pulse);

  /// Begins a job. `files` are what it needs beside the staging file, by name.
  Status Begin(const Json& request, const std::vector<std::pair<std::string, const File*>>& files);
  /// `when` is such as "on these rows". A wait that ends in kBusy is an empty answer with more.
  Result<JobAnswer> AwaitJob(const HostWatch& watch, std::string_view when, const Pulse& pulse);
  /// Holds the output of a job that does not spool it.
  const File& staging() const { return host_.staging; }

 private:
  std::shared_ptr<Code> code_;
  Term term_;
  Code::Host host_;
  bool is_at_work_ = false;
};

}  // namespace headrace
