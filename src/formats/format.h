#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace headrace {

enum class Format : uint8_t { kJsonLines, kJson, kText };
enum class Compression : uint8_t { kNone, kGzip, kZstd };

/// As option tables list them, in the order of the enumerators.
inline constexpr std::string_view kFormatNames = "jsonl|json|text";
inline constexpr std::string_view kCompressionNames = "none|gzip|zstd";

/// `name` must be one of the names above.
Format FormatNamed(std::string_view name);
Compression CompressionNamed(std::string_view name);

/// What a file's name says of its content, such as "app.LOG.1.gz".
struct FileKind {
  std::optional<Format> format;
  Compression compression = Compression::kNone;
};

FileKind KindOfFile(const std::filesystem::path& path);

/// Such as ".jsonl.gz".
std::string ExtensionFor(Format format, Compression compression);

}  // namespace headrace
