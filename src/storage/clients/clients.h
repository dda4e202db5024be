#pragma once

#include <initializer_list>

#include "storage/bucket.h"

namespace headrace {

/// How much of a large object is sent in one request.
inline constexpr uint64_t kPartBytes = uint64_t{16} << 20;

/// The value of the first of these environment variables that has one, or else empty.
std::string FirstVariable(std::initializer_list<const char*> names);

std::unique_ptr<Bucket> OpenS3Bucket(const std::string& name);
std::unique_ptr<Bucket> OpenGcsBucket(const std::string& name);

}  // namespace headrace
