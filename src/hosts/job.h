#pragma once

// A job is one call of user code on something other than a single record: rows, a file to parse, a
// pull or a commit. Its input and output are parcels, in files that the engine has sent by name.
//
// kJob is {do, inputs: {name: size}, ...}, where `do` is rows, parse, ingest, after or quit. Output
// is built in the file `staging` and, if the job has `spools: true`, appended to `output`.
// kAnswer is {size}, and then one of: `more: true` if another answer follows; {error, retry}; or
// `holds_input: true` if the code still points into an input, which must then never change.

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "parcels/parcel.h"

namespace headrace {

/// The name of the input that a step's own records are.
inline constexpr const char* kMainInput = "src";

/// What the engine has sent a host.
class JobFiles {
 public:
  Status Add(const std::string& name, File file);

  const File& Get(const std::string& name) const { return files_.at(name); }
  SharedBuffer& staging() const { return *staging_; }

 private:
  std::map<std::string, File> files_;
  std::unique_ptr<SharedBuffer> staging_;
};

/// Owns one of the structs of Arrow's C interface.
template <typename Struct>
struct ArrowOwner : Struct {
  ArrowOwner() : Struct() {}
  ArrowOwner(const ArrowOwner&) = delete;
  ArrowOwner& operator=(const ArrowOwner&) = delete;
  ~ArrowOwner() {
    if (this->release != nullptr) this->release(this);
  }
};

class MappedParcel;

class Job {
 public:
  Job(Json request, const JobFiles& files, const File& socket);

  const Json& request() const { return request_; }
  const File& file(const std::string& name) const { return files_.Get(name); }

  /// An input's rows, where they lie. The stream and its arrays may outlive the job.
  Status OpenRows(const std::string& input, ArrowArrayStream& stream);

  /// The messages of an input from `offset` on, which moves past them. Nothing at its end, or if
  /// it holds rows.
  Result<std::optional<Messages>> ReadMessages(const std::string& input, uint64_t& offset) const;

  Status AddMessage(std::string_view text, bool is_json);
  /// `given` is the main input in the form in which the code got it, or null. Columns that are
  /// still those of `given` are not copied.
  Status AddRows(const ArrowSchema& schema, const ArrowArray& rows, ArrowArrayStream* given);
  Status AddRows(ArrowArrayStream& rows, ArrowArrayStream* given);
  Status AddTypes(std::string_view types) { return output_.AddText(SectionKind::kTypes, types); }
  Status AddCursor(std::string_view cursor);
  /// The failure that the job will end in is worth another try.
  void AskForRetry() { wants_retry_ = true; }

  /// Sends the last answer.
  Status Finish(const Status& outcome);

 private:
  /// Lets the engine start on what there is so far.
  Status Report(bool is_urgent);

  Json request_;
  const JobFiles& files_;
  const File& socket_;
  std::map<std::string, std::shared_ptr<MappedParcel>> inputs_;
  ParcelWriter output_;
  bool reports_;
  std::chrono::steady_clock::time_point reported_;
  bool wants_retry_ = false;
};

}  // namespace headrace
