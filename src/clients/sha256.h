#pragma once

#include <openssl/sha.h>

#include <array>
#include <string>
#include <string_view>

#include "base/text.h"

namespace leafcutter {

[[nodiscard]] inline std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace leafcutter
