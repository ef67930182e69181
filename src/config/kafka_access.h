#pragma once

#include <string>

#include "config/destinations.h"
#include "config/node.h"

namespace leafcutter::config {

/// Reads `brokers` and `properties`, of a sink or of the source.
[[nodiscard]] Result<KafkaAccess> read_kafka_access(const Node& node, const std::string& place);

}  // namespace leafcutter::config
