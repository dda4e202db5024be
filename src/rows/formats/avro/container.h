#pragma once

// What the reader and the writer of Avro's container files agree on.

#include <map>
#include <string>
#include <string_view>

#include "core/status.h"
#include "formats/format.h"

namespace headrace {

inline constexpr std::string_view kAvroMagic = "Obj\x01";
inline constexpr std::string_view kAvroSchemaKey = "avro.schema";
inline constexpr std::string_view kAvroCodecKey = "avro.codec";
inline constexpr size_t kAvroMarkerBytes = 16;
/// Compressed or not. Writers make blocks of kilobytes, unless one record is larger.
inline constexpr size_t kMaxAvroBlockBytes = size_t{256} << 20;

std::string_view AvroCodecName(Compression compression);
Result<Compression> AvroCodecNamed(std::string_view name);

Result<std::string> PackAvroBlock(Compression compression, std::string_view datums);
Result<std::string> UnpackAvroBlock(Compression compression, std::string_view packed);

/// How a file begins. `entries` has kAvroSchemaKey, and whatever else its readers look for.
std::string AvroHeader(Compression compression, std::map<std::string_view, std::string> entries);
Status AppendAvroBlock(Compression compression, int64_t count, std::string_view datums,
                       std::string& out);

}  // namespace headrace
