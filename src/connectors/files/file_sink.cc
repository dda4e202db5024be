#include <array>

#include "connectors/files/files.h"
#include "connectors/files/record_sink.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {.name = "path",
     .type = OptionType::kPath,
     .help = "A file, `-` for standard output, or a folder: one that exists, ends in `/` or has "
             "no extension.",
     .required = true},
    {.name = "format",
     .type = OptionType::kChoice,
     .help = "By default the extension tells; a folder is `jsonl`, and standard output `text`.",
     .choices = kFormatNames},
    {.name = "compression",
     .type = OptionType::kChoice,
     .help = "By default the extension tells.",
     .choices = kCompressionNames},
    {.name = "mode",
     .type = OptionType::kChoice,
     .help = "A folder appends what is new, unless told to overwrite its files from all the "
             "input. One file is always overwritten.",
     .choices = "append|overwrite"},
    {.name = "file_size",
     .type = OptionType::kSize,
     .help = "A folder starts another file once one is this large.",
     .default_value = "128MiB"},
});

Result<std::unique_ptr<Sink>> Make(const Options& options) {
  const bool is_stdout = options.Text("path") == "-";
  const fs::path path = is_stdout ? "-" : options.Path("path");
  if (options.Text("path").find("://") != std::string::npos) {
    return BadUsage("the file sink cannot write to a URL").At(options.PlaceOf("path"));
  }
  std::error_code ignored;
  const bool is_stream =
      is_stdout || fs::is_other(path, ignored) || path.native().starts_with("/dev/std");
  const bool is_folder = !is_stream && (fs::is_directory(path, ignored) || !path.has_filename() ||
                                        (!path.has_extension() && !fs::exists(path, ignored)));

  FileKind kind = is_folder ? FileKind{Format::kJsonLines} : KindOfFile(path);
  if (options.Has("format")) kind.format = FormatNamed(options.Text("format"));
  if (options.Has("compression")) kind.compression = CompressionNamed(options.Text("compression"));
  if (!kind.format && !is_stream) {
    return BadUsage("the name {} does not tell its format", DisplayPath(path))
        .At(options.PlaceOf("path"))
        .Hint("give --to-format ({}), or end the name with / for a folder",
              Join(Split(kFormatNames, '|'), ", "));
  }
  const FileLayout layout{kind.format.value_or(Format::kText), kind.compression};

  if (is_stream) return NewStreamSink(path, layout);
  if (is_folder) {
    return NewFolderSink(Canonical(path), layout, options.Number("file_size"),
                         options.Text("mode") == "overwrite");
  }
  if (options.Text("mode") == "append") {
    return BadUsage("one file is always written afresh")
        .At(options.PlaceOf("mode"))
        .Hint("to append, write to a folder");
  }
  return NewSingleFileSink(Canonical(path), layout);
}

}  // namespace

Component<Sink> FileSinkComponent() {
  return {"file", "Writes one file, a folder of files, or standard output.", kOptions, Make};
}

}  // namespace headrace
