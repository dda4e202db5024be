#include <cstdlib>

#include "storage/clients/clients.h"

namespace headrace {

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

}  // namespace headrace

extern "C" const headrace::BucketsModule* HeadraceBucketsModule() {
  static constexpr headrace::BucketsModule kModule{headrace::OpenS3Bucket, headrace::OpenGcsBucket};
  return &kModule;
}
