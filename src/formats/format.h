#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace headrace {

enum class Format : uint8_t {
  kJsonLines,
  kJson,
  kText,
  kCsv,
  kTsv,
  kParquet,
  kArrow,
  kAvro,
  /// Whatever the user's Parser reads. It has no name.
  kCustom,
};
enum class Compression : uint8_t { kNone, kGzip, kZstd, kSnappy };

/// As option tables list them, in the order of the enumerators.
inline constexpr std::string_view kFormatNames = "jsonl|json|text|csv|tsv|parquet|arrow|avro";
inline constexpr std::string_view kCompressionNames = "none|gzip|zstd|snappy";

/// `name` must be one of the names above.
Format FormatNamed(std::string_view name);
Compression CompressionNamed(std::string_view name);

inline bool IsCsv(Format format) { return format == Format::kCsv || format == Format::kTsv; }
/// Such a format holds typed rows, and does its own compression.
inline bool IsBinary(Format format) {
  return format >= Format::kParquet && format <= Format::kAvro;
}

/// What a file's name says of its content, such as "app.LOG.1.gz".
struct FileKind {
  std::optional<Format> format;
  Compression compression = Compression::kNone;
};

FileKind KindOfFile(const std::filesystem::path& path);

/// Whether the name is that of a ZIP or tar archive.
bool IsArchive(const std::filesystem::path& path);

/// Such as ".jsonl.gz".
std::string ExtensionFor(Format format, Compression compression);

}  // namespace headrace
