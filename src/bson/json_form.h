#pragma once

#include <cstdint>

namespace leafcutter::bson {

/// docs/json.md lists the forms. The last two are MongoDB's Extended JSON.
enum class JsonForm : std::uint8_t { plain, relaxed, canonical };

}  // namespace leafcutter::bson
