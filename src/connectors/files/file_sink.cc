#include <array>

#include "connectors/files/csv_options.h"
#include "connectors/files/files.h"
#include "connectors/files/record_sink.h"
#include "core/rows_module.h"
#include "core/text.h"
#include "storage/locations.h"

namespace headrace {
namespace {

constexpr auto kOptions = std::to_array<Option>({
    {.name = "path",
     .type = OptionType::kPath,
     .help = "A file, `-` for standard output, or a folder: one that exists, ends in `/` or has "
             "no extension. It can be an `s3://` or `gs://` URL.",
     .required = true},
    {.name = "format",
     .type = OptionType::kChoice,
     .help = "By default the extension tells; a folder is `jsonl`, and standard output `text`.",
     .choices = kFormatNames},
    {.name = "compression",
     .type = OptionType::kChoice,
     .help = "By default the extension tells; Parquet is `snappy`, and Avro `gzip` (deflate).",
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
    {.name = "partition_by",
     .type = OptionType::kTextList,
     .help = "Makes a folder of Parquet files under `column=value/`. `date(ts)` stands for a new "
             "column, `ts_date`."},
    {.name = "separator",
     .type = OptionType::kText,
     .help = "For CSV: one character, or `tab` or `space`, in place of the comma."},
    {.name = "escape_formulas",
     .type = OptionType::kBoolean,
     .help = "For CSV and TSV: puts `'` before text that a spreadsheet would run as a formula.",
     .default_value = "false"},
});

Result<Compression> ChooseCompression(const Options& options, Format format, Compression by_name) {
  Compression compression = by_name;
  if (options.Has("compression")) {
    compression = CompressionNamed(options.Text("compression"));
  } else if (by_name == Compression::kNone) {
    if (format == Format::kParquet) compression = Compression::kSnappy;
    if (format == Format::kAvro) compression = Compression::kGzip;
  }
  if (format == Format::kArrow && compression != Compression::kNone &&
      compression != Compression::kZstd) {
    return BadUsage("Arrow files can be compressed only with zstd")
        .At(options.PlaceOf("compression"));
  }
  if (!IsBinary(format) && compression == Compression::kSnappy) {
    return BadUsage("snappy is only for Parquet and Avro")
        .At(options.PlaceOf("compression"))
        .Hint("use zstd or gzip");
  }
  return compression;
}

Result<FileEncoding> ChooseEncoding(const Options& options, Format format, Compression by_name) {
  FileEncoding encoding{{.format = format,
                         .separator = format == Format::kTsv ? '\t' : ',',
                         .escapes_formulas = options.Boolean("escape_formulas")}};
  HR_ASSIGN(encoding.layout.compression, ChooseCompression(options, format, by_name));
  if (options.Has("separator")) {
    HR_ASSIGN(encoding.layout.separator, ParseSeparator(options));
  }
  if (IsCsv(format) || IsBinary(format)) {
    HR_ASSIGN(const RowsModule* module, RowsModule::Load());
    encoding.row_formats = &module->formats();
  }
  return encoding;
}

Result<std::unique_ptr<Sink>> Make(const Options& options) {
  const bool is_stdout = options.Text("path") == "-";
  const bool is_remote = IsRemote(options.Text("path"));
  if (!is_remote && options.Text("path").find("://") != std::string::npos) {
    return BadUsage("the file sink cannot write to a URL of this kind")
        .At(options.PlaceOf("path"))
        .Hint("it knows s3:// and gs://");
  }
  HR_ASSIGN(const fs::path path, is_stdout ? fs::path("-") : LocationOf(options, "path"));
  std::error_code ignored;
  const bool is_stream =
      is_stdout || fs::is_other(path, ignored) || path.native().starts_with("/dev/std");
  const bool is_folder = !is_stream && (fs::is_directory(path, ignored) || !path.has_filename() ||
                                        (!path.has_extension() && !fs::exists(path, ignored)));
  FolderSettings folder{options.Text("mode") == "overwrite", options.TextList("partition_by")};
  const bool is_partitioned = !folder.partition_by.empty();

  FileKind kind = is_folder ? FileKind{is_partitioned ? Format::kParquet : Format::kJsonLines}
                            : KindOfFile(path);
  if (options.Has("format")) kind.format = FormatNamed(options.Text("format"));
  if (is_partitioned && (!is_folder || kind.format != Format::kParquet)) {
    return BadUsage("only a folder of Parquet files, or a table, can be partitioned")
        .At(options.PlaceOf("partition_by"));
  }
  if (!kind.format && !is_stream) {
    return BadUsage("the name {} does not tell its format", DisplayPath(path))
        .At(options.PlaceOf("path"))
        .Hint("give --to-format ({}), or end the name with / for a folder",
              Join(Split(kFormatNames, '|'), ", "));
  }
  HR_ASSIGN(FileEncoding encoding,
            ChooseEncoding(options, kind.format.value_or(Format::kText), kind.compression));
  encoding.layout.is_stream = is_stream || path.extension() == ".arrows";

  if (is_stream) return NewStreamSink(path, encoding);
  if (is_folder) {
    encoding.layout.file_size = options.Number("file_size");
    HR_ASSIGN(std::shared_ptr<Store> store, OpenStore(path));
    return NewFolderSink(std::move(store), encoding, std::move(folder));
  }
  if (options.Text("mode") == "append") {
    return BadUsage("one file is always written afresh")
        .At(options.PlaceOf("mode"))
        .Hint("to append, write to a folder");
  }
  if (is_remote) return NewSingleObjectSink(path, encoding);
  return NewSingleFileSink(Canonical(path), encoding);
}

}  // namespace

Component<Sink> FileSinkComponent() {
  return {"file", "Writes one file, a folder of files, or standard output.", kOptions, Make};
}

}  // namespace headrace
