#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/step.h"
#include "steps/code.h"

namespace headrace {

/// Runs batches through one host a record at a time, and replaces the host when one has spoiled it.
class HostWorker final : public StepWorker {
 public:
  explicit HostWorker(std::shared_ptr<Code> code) : code_(code), host_(std::move(code)) {}

  Status Start() { return host_.Ready(); }

  bool wants_origins() const override { return code_->Says("wants_origins"); }
  void SetOrigins(const std::string& split_name, std::span<const Origin> origins) override;
  Status Process(const Records& records, StepOutput& output, const Pulse& pulse) override;

 private:
  Status SendRun(const Messages& input, const StepOutput& output);
  Status Collect(uint32_t rows, StepOutput& output, std::optional<Error>& retry);

  std::shared_ptr<Code> code_;
  HiredHost host_;
  std::shared_ptr<SharedBuffer> control_;
  std::string provenance_;
  uint32_t collected_ = 0;
  /// Whether the host has finished any record.
  bool is_used_ = false;
};

}  // namespace headrace
