#pragma once

#include <chrono>
#include <memory>

#include "core/json.h"
#include "core/step.h"
#include "hosts/host_process.h"

namespace headrace {

/// What all the hosts of one step share.
struct HostSetup {
  std::string program;
  Json settings;
  std::chrono::milliseconds timeout;
  std::chrono::milliseconds load_timeout;
  uint64_t memory_limit;
  uint64_t retries;
  std::string name{};
  bool serial = false;
};

/// Runs batches through one host, watches it, and replaces it when a record has spoiled it.
class HostWorker final : public StepWorker {
 public:
  explicit HostWorker(std::shared_ptr<const HostSetup> setup) : setup_(std::move(setup)) {}

  /// Starts a host and loads the code. Returns the kLoaded message.
  Result<Json> Load(bool show_logs);

  Status Process(const Records& records, StepOutput& output, const Pulse& pulse) override;

 private:
  Status SendRun(const Messages& input, const StepOutput& output);
  Status Collect(uint32_t rows, StepOutput& output, std::optional<Error>& retry);

  std::shared_ptr<const HostSetup> setup_;
  std::unique_ptr<HostProcess> host_;
  std::shared_ptr<SharedBuffer> control_;
  uint32_t collected_ = 0;
  /// Whether the host has finished any record.
  bool is_used_ = false;
};

}  // namespace headrace
