#include <fcntl.h>
#include <unistd.h>

#include "connectors/files/record_sink.h"

namespace headrace {
namespace {

class StreamSink final : public RecordSink {
 public:
  StreamSink(fs::path path, FileEncoding encoding)
      : RecordSink("-", encoding), path_(std::move(path)) {}

  Resume resume() const override { return Resume::kNever; }
  bool commits_once() const override { return false; }
  bool shows_writes() const override { return true; }

  /// The shell may have pointed standard output at a file that is also input.
  std::optional<LocalOutput> local_output() const override {
    return LocalOutput{Canonical(path_ == "-" ? "/dev/stdout" : path_)};
  }

  Status Open(const std::string& /*pipeline*/) override { return {}; }

  Result<SinkProgress> Begin(const SinkStart& /*start*/) override {
    HR_ASSIGN(File file, path_ == "-" ? File::Duplicate(STDOUT_FILENO, "standard output")
                                      : File::Open(path_, O_WRONLY | O_APPEND));
    if (IsBinary(layout().format) && isatty(file.fd()) != 0) {
      return BadUsage("a terminal cannot show a binary format").Hint("write to a file or a pipe");
    }
    writer_ = NewWriter(std::move(file));
    return SinkProgress();
  }

  Result<std::string> Prepare(const CommitInfo& commit) override {
    if (commit.is_last) HR_TRY(writer_->Finish());
    return "";
  }

  Status Commit(const std::string& /*prepared*/) override { return {}; }

 private:
  Status Write(const Chunk& chunk) override { return writer_->Write(chunk); }

  fs::path path_;
  std::unique_ptr<FileWriter> writer_;
};

}  // namespace

std::unique_ptr<Sink> NewStreamSink(fs::path path, FileEncoding encoding) {
  return std::make_unique<StreamSink>(std::move(path), encoding);
}

}  // namespace headrace
