#include "formats/format.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/text.h"

namespace headrace {
namespace {

template <typename Meaning>
struct Extension {
  std::string_view text;
  Meaning meaning;
};

// The first of each kind is the one that we write.
constexpr auto kFormats = std::to_array<Extension<Format>>({
    {".jsonl", Format::kJsonLines},
    {".ndjson", Format::kJsonLines},
    {".jsonlines", Format::kJsonLines},
    {".json", Format::kJson},
    {".txt", Format::kText},
    {".text", Format::kText},
    {".log", Format::kText},
    {".csv", Format::kCsv},
    {".tsv", Format::kTsv},
    {".tab", Format::kTsv},
    {".parquet", Format::kParquet},
    {".parq", Format::kParquet},
    {".arrow", Format::kArrow},
    {".arrows", Format::kArrow},
    {".feather", Format::kArrow},
    {".ipc", Format::kArrow},
    {".avro", Format::kAvro},
});

constexpr auto kCompressions = std::to_array<Extension<Compression>>({
    {".gz", Compression::kGzip},
    {".gzip", Compression::kGzip},
    {".zst", Compression::kZstd},
    {".zstd", Compression::kZstd},
});

constexpr auto kArchives =
    std::to_array<std::string_view>({".zip", ".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst"});

template <typename Enum>
Enum Named(std::string_view names, std::string_view name) {
  const auto all = Split(names, '|');
  return static_cast<Enum>(std::ranges::find(all, name) - all.begin());
}

}  // namespace

Format FormatNamed(std::string_view name) { return Named<Format>(kFormatNames, name); }

Compression CompressionNamed(std::string_view name) {
  return Named<Compression>(kCompressionNames, name);
}

FileKind KindOfFile(const std::filesystem::path& path) {
  FileKind kind;
  std::filesystem::path name = Lowercase(path.filename().native());
  for (const auto& [text, meaning] : kCompressions) {
    if (name.extension() == text) kind.compression = meaning;
  }
  if (kind.compression != Compression::kNone) name = name.stem();
  // Log rotation appends a number or a date.
  const std::string_view rotated = name.native();
  const std::string_view stem = rotated.substr(0, rotated.find_last_not_of("0123456789.-_") + 1);
  for (const auto& [text, meaning] : kFormats) {
    if (stem.ends_with(text)) kind.format = meaning;
  }
  return kind;
}

bool IsArchive(const std::filesystem::path& path) {
  const std::string name = Lowercase(path.filename().native());
  return std::ranges::any_of(kArchives, [&](std::string_view end) { return name.ends_with(end); });
}

std::string ExtensionFor(Format format, Compression compression) {
  std::string extension(std::ranges::find(kFormats, format, &Extension<Format>::meaning)->text);
  if (compression != Compression::kNone && !IsBinary(format)) {
    extension +=
        std::ranges::find(kCompressions, compression, &Extension<Compression>::meaning)->text;
  }
  return extension;
}

}  // namespace headrace
