#pragma once

#include <array>
#include <string_view>

namespace leafcutter {

using HexDigest = std::array<char, 64>;

/// HMAC-SHA-256 of `prefix` followed by `message`. Each thread keeps the context of its last key.
[[nodiscard]] HexDigest hmac_sha256(std::string_view key, std::string_view prefix,
                                    std::string_view message);

}  // namespace leafcutter
