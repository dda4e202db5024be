#pragma once

#include <random>
#include <string>

#include "rows/formats/conform.h"

namespace headrace::tables {

/// Of version 4.
inline std::string NewUuid() {
  std::random_device random;
  std::string bytes(16, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  return SpellUuid(bytes);
}

}  // namespace headrace::tables
