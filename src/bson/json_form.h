#pragma once

#include <cstdint>

namespace leafcutter::bson {

/// docs/json.md lists the forms. After ours come two of MongoDB's Extended JSON, and two of its
/// Kafka connector.
enum class JsonForm : std::uint8_t { plain, relaxed, canonical, legacy, simplified };

}  // namespace leafcutter::bson
