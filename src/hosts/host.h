#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"
#include "core/json.h"
#include "hosts/job.h"
#include "hosts/protocol.h"

namespace headrace {

/// Takes what user code makes of one record.
class RecordOutput {
 public:
  /// `provenance` is what follows the Run in its message.
  RecordOutput(SharedBuffer& data, SharedBuffer& control, uint32_t rows,
               std::string_view provenance);

  /// Of the record in hand, if the code has asked for origins.
  Origin origin() const;
  std::string_view split_name() const;

  /// Space for a message of up to `bytes`, good until the next call. Null if there is none.
  char* Reserve(size_t bytes);
  /// The reserved space now holds a message of `size`.
  void Emit(size_t size, bool is_json);
  void Emit(std::string_view text, bool is_json);
  /// These take back whatever the record has emitted.
  void Fail(const Error& error) { Replace(protocol::Entry::Kind::kFailure, error); }
  void Retry(const Error& error) { Replace(protocol::Entry::Kind::kRetry, error); }

  void StartRow(uint32_t row);
  bool has_failed() const { return row_failed_; }
  /// Of the record in hand, if it has failed.
  const Error& failure() const { return failure_; }
  bool wants_retry() const { return wants_retry_; }
  /// A failure of the host, not of the record.
  const Status& status() const { return status_; }

 private:
  void Add(protocol::Entry::Kind kind, size_t size, bool is_json);
  void Replace(protocol::Entry::Kind kind, const Error& error);

  SharedBuffer& data_;
  SharedBuffer& control_;
  uint32_t rows_;
  std::string_view provenance_;
  size_t used_ = 0;
  Status status_;

  uint32_t row_ = 0;
  uint32_t row_entries_ = 0;
  size_t row_start_ = 0;
  bool row_failed_ = false;
  Error failure_;
  bool wants_retry_ = false;
};

/// What a host program has to supply.
class Language {
 public:
  virtual ~Language() = default;

  /// Takes a kLoad message and returns the kLoaded one.
  virtual Result<Json> Load(const Json& settings) = 0;
  /// `record` is followed by a newline and padding.
  virtual void Call(std::string_view record, bool is_json, RecordOutput& output) = 0;
  /// A failure is the code's, and the host goes on.
  virtual Status Work(Job& /*job*/) { return Failed("this language cannot do that"); }
  /// Messages::types for all that it has emitted, or empty.
  virtual std::string_view Types() { return {}; }
  /// Around each wait for the engine.
  virtual void SetIdle(bool /*is_idle*/) {}
  /// Whether the code may open files and sockets. If not, Load confines the process.
  virtual bool is_open() const { return false; }
};

/// A host's main loop. The process ends when the engine closes the socket, or dies.
[[noreturn]] void ServeEngine(Language& language);

/// Sends a line to the run's log.
void LogFromCode(std::string_view line);

}  // namespace headrace
